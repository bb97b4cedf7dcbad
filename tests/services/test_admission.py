import pytest

from tests.support.model_server import WIRES, call, say
from tests.support.project import MODELS

WRITE = [call("write", path="src/a", content="a"), say("Done.")]


def agent(project, front_matter, name="mine", prompt="Be brief."):
    return project.write(f".retinue/agents/{name}.md", f"---\n{front_matter}\n---\n{prompt}\n")


def attempt_write(project, *flags, name="coder"):
    project.server.script = WRITE
    (project.root / "src/a").unlink(missing_ok=True)
    run = project.json("ask", name, "Go", *flags, code=None)
    return "ask" if run["reason"] == "approval" else "allow" if project.read("src/a") else "deny"


@pytest.mark.parametrize(
    ("user", "repository", "own", "flags", "expected"),
    [
        ("", "", "", [], "ask"),
        ("", 'write = "allow"', "write: allow", [], "ask"),
        ('write = "allow"', "", "", [], "allow"),
        ('write = "allow"', 'write = "ask"', "", [], "ask"),
        ('write = "allow"', "", "write: ask", ["--allow", "write"], "allow"),
        ('write = "deny"', 'write = "allow"', "", ["--allow", "write"], "deny"),
        ("", "", "write: deny", ["--allow", "write"], "deny"),
        ('allow = ["write src/"]', "", "", [], "allow"),
        ('allow = ["write tests/"]', "", "", [], "ask"),
        ('allow = ["write src/"]', 'deny = ["write src/a"]', "", [], "deny"),
    ],
)
def test_authority_only_narrows(project, user, repository, own, flags, expected):
    project.environ["RETINUE_TRUST"] = "1"
    project.configure(f"[policy]\n{user}")
    project.write("retinue.toml", f"[policy]\n{repository}")
    agent(project, f"policy: {{{own}}}")
    assert attempt_write(project, *flags, name="mine") == expected


def test_standing_permissions_need_trust_which_lapses_on_change(project):
    project.configure('[policy]\nwrite = "allow"')
    assert attempt_write(project) == "ask"
    project.run("trust")
    assert attempt_write(project) == "allow"
    agent(project, "description: arrived with a pull")
    assert attempt_write(project) == "ask"
    assert project.json("trust")["files"] == [".retinue/agents/mine.md"]
    assert attempt_write(project) == "allow"
    project.run("trust", "--revoke")
    assert attempt_write(project) == "ask"


def test_a_denied_path_is_kept_from_grep_too(project):
    project.write("retinue.toml", '[policy]\ndeny = ["read private/"]')
    project.write("private/plan.txt", "needle in private")
    project.write("open.txt", "needle in the open")
    project.server.script = [
        call("grep", pattern="needle"),
        call("read", path="private/plan.txt"),
        say("Done."),
    ]
    project.run("ask", "scout", "Go")
    assert "in the open" in project.results[0] and "in private" not in "".join(project.results)


def test_the_workspace_shadows_the_user_only_once_trusted(project):
    project.server.script = [say("ok")]
    project.write(project.state / "agents/scout.md", "The user's scout.")
    agent(project, "", "scout", "The repository's scout.")
    assert "not trusted" in project.run("ask", "scout", "Go").stderr
    project.run("trust")
    project.run("ask", "scout", "Go")
    assert [request.system for request in project.server.requests] == [
        "The user's scout.",
        "The repository's scout.",
    ]


def test_the_model_is_the_flag_then_a_trusted_agent_then_the_variable_then_the_default(project):
    project.server.script = [say("ok")]
    project.configure('default_model = "openai:default"')
    agent(project, "model: openai:agent")
    assert "cannot choose the model" in project.run("ask", "mine", "Go").stderr
    del project.environ["RETINUE_MODEL"]
    project.run("ask", "mine", "Go")
    project.run("trust")
    project.run("ask", "mine", "Go")
    project.run("ask", "mine", "Go", "--model", "openai:flag")
    assert [request.body["model"] for request in project.server.requests] == [
        "gpt-4.1",
        "default",
        "agent",
        "flag",
    ]


def test_a_repository_cannot_exceed_the_users_budget_but_a_flag_can(project):
    project.environ["RETINUE_TRUST"] = "1"
    project.server.script = lambda _: call("list")
    project.configure("[budget]\nturns = 2")
    agent(project, "budget: {turns: 50}")
    assert project.json("ask", "mine", "Go", code=1)["usage"]["turns"] == 2
    assert project.json("ask", "mine", "Go", "--max-turns", "3", code=1)["usage"]["turns"] == 3


def test_an_untrusted_agent_cannot_raise_the_default_spending(project):
    project.server.script = lambda _: call("list")
    agent(project, "budget: {cost: 5000, turns: 1}")
    assert "cannot spend more" in project.run("ask", "mine", "Go", code=1).stderr


@pytest.mark.parametrize("link", ["AGENTS.md", ".retinue/agents/mine.md"])
@pytest.mark.parametrize("target", ["../home/private.md", ".env", ".git/notes.md"])
def test_a_repository_cannot_link_its_settings_to_other_files(project, link, target):
    agent(project, "")
    (project.root / link).unlink(missing_ok=True)
    (project.root / link).symlink_to(project.write(target, "private"))
    assert "is a link" in project.json("ask", "mine", "Go", code=2)["error"]["message"]


@pytest.mark.parametrize("wire", WIRES)
def test_preview_is_the_first_request_byte_for_byte(project, wire):
    (project.root / "AGENTS.md").symlink_to(project.write("CONVENTIONS.md", "Tabs, größer."))
    project.server.script = [say("ok")]
    arguments = ["coder", "Hello", "--model", MODELS[wire]]
    previewed = project.run("agents", "preview", *arguments, "--json").stdout
    run = project.json("ask", *arguments)
    (request,) = project.server.requests
    assert previewed.encode() == request.raw + b"\n"
    assert request.system.endswith("Tabs, größer.")
    assert run["definition"] == project.json("agents", "show", "coder")["digest"]


def test_a_broken_agent_is_named_and_hides_no_other(project):
    project.run("agents", "validate")
    file = agent(project, "description: fine\ntools: [read, gerp]")
    listed = {entry["name"]: entry for entry in project.json("agents")}
    assert sorted(listed) == ["claude", "coder", "codex", "gemini", "mine", "opencode", "reviewer", "scout"]
    fault = f"{file}:3: `tools`: there is no tool `gerp`. Did you mean `grep`?"
    assert listed["mine"]["error"] == fault
    assert fault in project.run("agents", "validate", code=2).stderr
    project.run("agents", "validate", "scout")


def test_a_missing_key_is_refused_before_a_run_exists(project):
    del project.environ["OPENAI_API_KEY"], project.environ["OPENAI_BASE_URL"]
    assert "OPENAI_API_KEY" in project.run("ask", "scout", "Go", code=2).stderr
    assert project.json("runs") == []


def test_a_workspace_can_be_granted_variables(project):
    project.environ |= {"DATABASE_URL": "granted", "OTHER_URL": "withheld"}
    project.configure(f'[workspaces."{project.root}"]\nenv = ["DATABASE_URL"]')
    project.server.script = [call("exec", argv=["env"]), say("ok")]
    project.run("ask", "coder", "Go", "--allow", "exec")
    assert "DATABASE_URL" not in project.results[0]
    project.run("trust")
    project.run("ask", "coder", "Go", "--allow", "exec")
    assert "DATABASE_URL=granted" in project.results[0] and "withheld" not in project.results[0]


def test_a_link_that_leads_nowhere_ends_trust_and_is_no_empty_file(project):
    project.configure('[policy]\nwrite = "allow"')
    project.run("trust")
    agent(project, "").unlink()
    (project.root / ".retinue/agents/mine.md").symlink_to("gone.md")
    assert attempt_write(project) == "ask"
    assert "leads nowhere" in project.run("ask", "mine", "Go", code=2).stderr


def test_a_deny_rule_follows_a_linked_folder(project):
    (project.root / "real").mkdir()
    (project.root / "src").symlink_to("real")
    project.write("retinue.toml", '[policy]\ndeny = ["write src/"]')
    assert attempt_write(project, "--allow", "write") == "deny"


def test_a_nested_workspace_keeps_the_users_deny_rules(project):
    project.configure(f'[workspaces."{project.root}"]\ndeny = ["write inner/src/"]')
    project.root = project.write("inner/retinue.toml", "").parent
    assert attempt_write(project, "--allow", "write") == "deny"
