import os

from retinue.config.extensions import contents
from retinue.config.extensions.store import Store
from retinue.services.admin.extensions import health
from retinue.services.admission.skills.sources import workspace_skills
from tests.support.model_server import say

MANIFEST = """
skills = ["./triage"]
programs = "./bin"
mcp.shop = { command = ["./bin/run"] }
providers.parrot = { command = ["./bin/run"], protocol = "command" }
"""
FILES = {"triage/SKILL.md": "---\ndescription: Sort.\n---\nSort.", "bin/run": "#!/bin/sh\necho one\n"}
CAUSE = "The extension `acme` is not as it was installed: `bin/run` has changed."


def test_nothing_of_a_changed_extension_is_used_and_each_part_says_why(project, app, install):
    program = Store(app.folders).folder(install(MANIFEST, FILES)) / "bin/run"
    os.utime(program)
    assert health.extension_status(app, "acme").state == "enabled"
    assert list(workspace_skills(app, app.workspace)[0]) == ["triage"]

    program.write_text(f"#!/bin/sh\ntouch {project.root}/ran\n")
    skills, faults = workspace_skills(app, app.workspace)
    assert (skills, [fault.message for fault in faults]) == ({}, [CAUSE])
    assert contents.program_folders(app.folders) == []
    project.write(project.state / "agents/clerk.md", "---\ntools: []\nmcp: [shop]\n---\nServe.")
    project.server.script = lambda request: say("Done")
    allow = [f"--allow={each}" for each in ("exec", "write", "network", "external")]
    for agent in ("parrot", "clerk"):
        done = project.run("ask", agent, "Go", *allow, code=None)
        assert done.returncode
        assert CAUSE in done.stderr
    assert project.read("ran") is None
