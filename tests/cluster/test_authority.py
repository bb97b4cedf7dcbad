"""What one host asks of another goes no further than either allows."""

import pytest

from retinue.config.user import Grants, UserConfig
from retinue.core.permissions.rules import rebase_rule
from tests.support.model_server import call, say
from tests.support.waiting import wait_until


def test_a_workers_rules_hold_from_the_top_of_the_repository(cluster, project):
    project.write("shop/secrets/a", "Private.")
    cluster.push()
    project.write("shop/retinue.toml", "")
    writes = [call("write", path=path, content="a") for path in ("src/a", "docs/a")]
    project.server.script = [call("read", path="secrets/a"), *writes]
    cluster.host("", 'deny = ["read shop/secrets/**"]\nallow = ["write docs/", "write shop/src/"]').work()

    asked = project.json("ask", "coder", "Go.", "--queue", "--allow=write", cwd=project.root / "shop")

    assert cluster.settled(asked["id"]).detail == "write docs/a"
    assert "denies" in project.results[0] and "Created" in project.results[1]


@pytest.mark.parametrize(
    ("glob", "seen"),
    [
        ("a/b/c/", "c"),
        ("a/", "'**'"),
        (".", "'**'"),
        ("**/*.md", "**/*.md"),
        ("c/", None),
        ("a/bb/c", None),
    ],
)
def test_an_allow_rule_moves_with_the_workspace(glob, seen):
    assert rebase_rule("a/b/", f"write {glob}") == (seen and f"write {seen}")


@pytest.mark.parametrize(
    "path", ["./shop", "/shop", "Shop", "sh%6fp", "shop?a", "shop#a", "shop/.", "a/../shop"]
)
def test_no_other_spelling_of_a_repository_is_served(path):
    config = UserConfig(workspaces=dict.fromkeys(["https://host/team/*", "https://host/team/shop"], Grants()))
    assert config.serves("https://host/team/shop.git") and config.serves("https://host/team/My%20Tool")
    assert not config.serves(f"https://host/team/{path}")


def test_a_schedule_keeps_its_authors_policy_model_and_budget(cluster, project):
    project.server.script = [call("write", path="a", content="a"), say("Done.")]
    project.configure('[policy]\nwrite = "deny"\n[budget]\nturns = 7')
    project.environ["RETINUE_MODEL"] = "openai:gpt-5"
    project.write(project.state / "agents/mine.md", "---\ntools: []\n---\nHelp.")
    assert "will not have" in project.run("schedule", "add", "@daily", "mine", "Go.", code=2).stderr
    project.run("schedule", "add", "* * * * * *", "coder", "Go.", "--timezone=UTC")
    cluster.host().work()

    run = cluster.settled(wait_until(lambda: project.json("runs"))[-1]["id"])

    [result] = project.events(run.id, "call_finished")
    with project.reader() as ledger:
        assert (run.model, ledger.spec(run.id).budget.turns) == ("openai:gpt-5", 7)
    assert result["result"]["error"] and project.json("show", run.id)["diff"] == ""


def test_a_key_holds_across_clones(cluster, project):
    project.git("clone", "--quiet", "../remote.git", "../again")
    folders = (project.root, project.root.parent / "again")
    assert (
        len({project.json("ask", "scout", "Go.", "--queue", "--key=k", cwd=cwd)["id"] for cwd in folders})
        == 1
    )


def test_workers_that_cannot_take_a_run_do_not_use_up_its_attempts(cluster, project):
    project.server.script = [say("Done.")]
    run, unfit = cluster.queue("scout", "Look."), cluster.host()
    unfit.configure('[workspaces."https://host/other"]')
    unfit.work()
    with project.reader() as ledger:
        wait_until(lambda: ledger.execute("SELECT epoch FROM runs")[0][0] >= 3)
        assert ledger.last_seq(run) == 3
    unfit.kill()
    cluster.host().work()
    assert cluster.settled(run).output == "Done."
