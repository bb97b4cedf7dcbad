"""Commands that do alike things take and print alike things."""

import json
import os

import click
import pytest
from click.testing import CliRunner

from retinue.hosts.cli.commands import ask, control, generators, runs, schedule, tokens, trust
from retinue.services.context.app import AppContext
from retinue.services.context.trust import is_trusted


@pytest.fixture
def invoke(project, monkeypatch):
    monkeypatch.chdir(project.root)

    def invoked(command, *arguments, input=None):
        environ = dict.fromkeys(os.environ) | project.environ
        options = {"env": environ, "input": input, "standalone_mode": False, "catch_exceptions": False}
        return json.loads(CliRunner().invoke(command, [*arguments, "--json"], **options).stdout)

    return invoked


def test_what_is_taken_away_is_printed_by_name_and_state(invoke):
    invoke(schedule.add, "@daily", "scout", "Look.", "--name=nightly", "--timezone=UTC")
    assert invoke(schedule.remove, "nightly") == {"name": "nightly", "state": "removed"}
    assert invoke(tokens.revoke, invoke(tokens.create, "ci")["id"]) == {"name": "ci", "state": "revoked"}


def test_a_workspace_is_printed_as_its_id(project, invoke):
    run, trusted = invoke(ask.ask, "scout", "Look.", "--queue"), invoke(trust.trust)
    assert (trusted["workspace"], trusted["root"]) == (run["workspace"], str(project.root))


def test_steer_reads_a_dash_from_standard_input(project, invoke):
    run = invoke(ask.ask, "scout", "Look.", "--queue")["id"]
    invoke(control.steer, run, "-", input="Only the tests.")
    with project.reader() as ledger:
        assert list(ledger.events(run))[-1].fact.text == "Only the tests."


@pytest.mark.parametrize(
    "words", [(ask.ask, "scout", "Look.", "--wait=nan"), (runs.prune, "--older-than=nan")]
)
def test_nan_is_no_amount(invoke, words):
    with pytest.raises(click.BadParameter, match="not a number"):
        invoke(*words)


def test_cloning_keeps_trust_when_the_variable_is_off(project, invoke):
    project.environ["RETINUE_TRUST"] = "0"
    invoke(trust.trust)
    invoke(generators.clone, "zod")
    with AppContext(project.root, project.environ) as app:
        assert is_trusted(app, app.workspace)
