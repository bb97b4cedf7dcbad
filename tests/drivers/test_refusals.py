"""A vendor's refusal is told apart from other failures, and loses neither the prompt nor the work so far."""

import time
from datetime import datetime

import pytest

from tests.support import refusals
from tests.support.agents import install, script, shell, turns
from tests.support.logins import sign_in
from tests.support.model_server import dropped, events, say

WAYS = [("claude", "login"), ("codex", "login"), ("gemini", "key"), ("opencode", "key")]


def start(project, provider, payer):
    install(project, provider)
    if payer == "login":
        sign_in(project, provider)


def codes(project):
    return [event["code"] for event in project.events(type="provider_failed")]


@pytest.mark.parametrize(("provider", "payer"), WAYS)
def test_a_run_goes_on_after_its_first_request_and_a_later_one_are_refused(project, provider, payer):
    start(project, provider, payer)
    resets_at = time.time() + refusals.FIVE_HOURS
    project.server.script = script(refusals.quota(resets_at))
    hold = project.json("ask", provider, "Paint it blue.", "--allow", "exec", code=4)["hold"]
    assert datetime.fromisoformat(hold["until"]).timestamp() == pytest.approx(resets_at, abs=30)

    work = shell(provider, "echo once >> log; echo painted")
    project.server.script = lambda request: script(refusals.no_credit if request.results else work)
    project.run("resume", "last", code=4)

    project.server.script = script(say("Done."))
    assert project.json("resume", "last")["output"] == "Done."
    assert (codes(project), project.read("log")) == (["quota", "no_credit"], "once\n")
    last = turns(project)[-1]
    assert "Paint it blue." in "".join(last.prompts) and "painted" in "".join(last.results)


def test_gemini_gets_the_prompt_again_if_its_first_reply_breaks_off(project):
    install(project, "gemini")
    begun = {"candidates": [{"content": {"role": "model", "parts": [{"text": "Let me"}]}, "index": 0}]}
    project.server.script = script(dropped(events(begun)))
    project.run("ask", "gemini", "Paint it blue.", code=4)
    project.server.script = script(say("Done."))
    assert project.json("resume", "last")["output"] == "Done."
    assert turns(project)[-1].raw.count(b"Paint it blue.") == 1


@pytest.mark.parametrize(("provider", "payer"), WAYS)
def test_a_wrong_key_or_login_is_named(project, provider, payer):
    start(project, provider, payer)
    project.server.script = script(refusals.wrong_key)
    assert project.json("ask", provider, "Go.", code=None)["reason"] == "provider_auth"
    assert codes(project) == ["logged_out"]


@pytest.mark.parametrize(("provider", "payer"), [("claude", "key"), ("codex", "login")])
def test_an_overload_is_named_once_the_program_gives_up(project, provider, payer):
    start(project, provider, payer)
    project.server.script = script(refusals.overloaded)
    project.run("ask", provider, "Go.", code=4)
    assert codes(project) == ["unavailable"]
