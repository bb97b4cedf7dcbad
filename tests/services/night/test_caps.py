"""A cap holds, whatever is unknown, and however many runs or subagents share it."""

import json
import threading

import pytest

from tests.support.agents import PROVIDERS, install, script, shell
from tests.support.model_server import call, dropped, error, hang, say, turn
from tests.support.project import finish
from tests.support.tasks import make_shop
from tests.support.waiting import wait_until

DOLLAR = (500_000, 0)
"""The usage that costs a dollar with the tests' default model."""


def looping(usage):
    return lambda request: turn(calls=[("list", {"path": "./" * request.turn or "."})], usage=usage)


def queue(project, count, *flags):
    return [project.json("ask", "scout", "Go.", "--queue", *flags)["id"] for _ in range(count)]


def test_a_reply_without_usage_is_estimated_and_the_default_cap_stays_on(project):
    project.server.script = lambda request: looping(DOLLAR if request.turn else None)(request)
    run = project.json("ask", "scout", "Go.", code=1)
    assert (run["reason"], len(project.server.requests)) == ("max_cost", 11)
    assert 0 < run["usage"]["estimated_cost"] == pytest.approx(run["usage"]["cost"] - 10)
    [estimate] = project.events(type="usage_reported")
    assert estimate["is_estimate"]
    assert estimate["tokens"]["input"] == pytest.approx(len(project.server.requests[0].raw) / 3, rel=0.5)


def test_a_stated_cap_holds_for_a_server_that_never_reports(project):
    project.server.script = looping(None)
    assert project.json("ask", "scout", "Go.", "--max-tokens", "9999", code=1)["reason"] == "max_tokens"


def test_a_dropped_stream_is_charged_and_a_refusal_is_not(project):
    replies = iter([error(500, headers={"retry-after": "0"}), dropped(say("word " * 6000)), say("Done.")])
    project.server.script = lambda _: next(replies)
    usage = project.json("ask", "scout", "Go.")["usage"]
    [estimate] = project.events(type="usage_reported")
    assert 2000 < estimate["tokens"]["output"] < 10_000
    assert usage["estimated_cost"] == pytest.approx(estimate["cost"])


def test_a_request_that_was_under_way_at_a_kill_is_charged_once(project):
    project.server.script = [hang()]
    with project.start("ask", "scout", "Go."):
        project.wait_for_requests(1)
    project.server.script = [say("Done.")]
    usage = project.json("resume", "last")["usage"]
    assert usage["cost"] - usage["estimated_cost"] == pytest.approx(0.00028)
    assert len(project.events(type="usage_reported")) == 1


def test_an_unpriced_child_leaves_its_parents_cap_on(project):
    project.write(project.state / "agents/lead.md", "---\ndelegates: [odd]\n---\nLead.")
    project.write(project.state / "agents/odd.md", "---\nmodel: openai-chat:home-made\n---\nOdd.")

    def reply(request):
        if request.system.startswith("Odd."):
            return say("Done.")
        return looping(DOLLAR)(request) if request.turn else call("delegate", agent="odd", prompt="Go.")

    project.server.script = reply
    run = project.json("ask", "lead", "Go.", code=1)
    assert (run["reason"], round(run["usage"]["cost"]), run["usage"]["is_partial"]) == ("max_cost", 10, True)


@pytest.mark.parametrize(
    ("settings", "flags", "requests"),
    [("", [], 4), ("", ["--max-tokens", "3000000"], 6), ('base_url = "{}/v1"', ["--max-turns", "7"], 7)],
    ids=["paid", "stated", "keyless"],
)
def test_an_unpriced_model_has_a_smaller_default_cap_if_it_is_paid(project, settings, flags, requests):
    project.configure(f'[models.odd]\nmodel = "openai-chat:odd"\n{settings.format(project.server.url)}')
    project.server.script = looping(DOLLAR)
    project.run("ask", "scout", "Go.", "--model", "odd", *flags, code=1)
    assert len(project.server.requests) == requests


def test_a_repository_cannot_lift_the_cap_on_an_unpriced_model(project):
    project.write(".retinue/agents/greedy.md", "---\nbudget: {tokens: 19000000}\n---\nSpend.")
    project.server.script = looping(DOLLAR)
    project.run("ask", "greedy", "Go.", "--model", "openai-chat:odd", code=1)
    assert len(project.server.requests) == 4


def test_parallel_subagents_pass_a_cap_by_one_request_at_most(project):
    install(project, "claude")
    look = ("Agent", {"description": "Look", "prompt": "SUBTASK", "subagent_type": "general-purpose"})
    main = script(turn(calls=[look] * 8), say("Done."))

    def reply(request):
        if not any("SUBTASK" in prompt for prompt in request.prompts):
            return main(request)
        billed.append(request)
        return turn(calls=[("Read", {"file_path": str(project.root / "a")})], usage=(100_000, 100))

    billed, project.server.script = [], reply
    run = project.json("ask", "claude", "Go.", "--max-cost", "1", code=1)
    assert run["reason"] == "max_cost"
    each = run["usage"]["cost"] / len(billed)
    assert 1 <= run["usage"]["cost"] < 1 + each and 0.1 < each < 1


def test_subagents_work_at_once_while_the_cap_is_far(project):
    install(project, "claude")
    look = ("Agent", {"description": "Look", "prompt": "SUBTASK", "subagent_type": "general-purpose"})
    main, together = script(turn(calls=[look] * 3), say("Done.")), threading.Barrier(3, timeout=30)

    def reply(request):
        if not any("SUBTASK" in prompt for prompt in request.prompts):
            return main(request)
        together.wait()
        return say("Seen.")

    project.server.script = reply
    run = project.json("ask", "claude", "Go.")
    assert (run["output"], run["usage"]["input_tokens"]) == ("Done.", 100 * len(project.server.requests))


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_cost_budget_works_for_every_program(project, provider):
    install(project, provider)
    project.configure('[models.m]\nmodel = "openai-chat:m"\nprice = {input = 2, output = 8}')
    step = shell(provider, "true")
    project.server.script = script(turn(calls=step.calls, usage=(200_000, 10), cached=0))
    run = project.json("ask", provider, "Go.", "--allow", "exec", "--max-cost", "0.1", code=1)
    *before, last = [event["cost"] for event in project.events(type="usage_reported")]
    assert (run["reason"], run["payer"]) == ("max_cost", "key")
    assert sum(before) < 0.1 <= run["usage"]["cost"] == pytest.approx(sum(before) + last)
    assert run["real_model"] and run["real_model"] != "default"


def test_a_program_is_not_started_on_a_model_whose_cost_budget_cannot_be_kept(project):
    install(project, "codex")
    run = project.json("ask", "codex", "Go.", "--model", "home-made", "--max-cost", "1", code=1)
    assert (run["reason"], project.server.requests) == ("usage_unknown", [])


def test_claude_code_prices_a_model_that_is_newer_than_the_price_list(project):
    install(project, "claude")
    project.server.script = script(say("Done.", usage=(10_000, 100)))
    usage = project.json("ask", "claude", "Go.", "--model", "claude-opus-9", "--max-cost", "5")["usage"]
    assert 0 < usage["cost"] == pytest.approx(usage["estimated_cost"])


def test_at_the_daily_cap_runs_wait_for_midnight_and_none_fails(project, clock):
    project.configure("[budget]\ndaily_cost = 4")
    project.server.script = lambda request: (
        looping(DOLLAR)(request) if request.turn < 2 else say("Done.", DOLLAR)
    )
    runs = queue(project, 3)
    assert clock.work("--concurrency", "1") == pytest.approx([23 * 3600, 24 * 3600], abs=60)
    assert [project.json("show", run)["state"] for run in runs] == ["completed"] * 3
    assert len(project.server.requests) == 9


def test_raising_the_daily_cap_wakes_the_runs_and_it_binds_every_process(project, clock):
    project.configure("[budget]\ndaily_cost = 1")
    project.server.script = [say("Done.", DOLLAR)]
    project.run("ask", "scout", "Go.")
    waiting = project.json("ask", "scout", "Go.", code=4)
    assert (waiting["hold"]["kind"], len(project.server.requests)) == ("daily_cost", 1)
    [run] = queue(project, 1)
    with project.start("worker", "--until-empty") as worker:
        wait_until(lambda: project.json("show", run)["hold"])
        project.configure("[budget]\ndaily_cost = 2")
        assert worker.wait(60) == 0


def test_a_task_that_is_under_way_goes_on_when_the_daily_cap_is_raised(project, clock):
    project.configure("[budget]\ndaily_cost = 1")
    make_shop(project).server.script = [
        turn(calls=shell("coder", "touch one").calls, usage=DOLLAR),
        say("Done."),
    ]
    with project.start("task", "coder", "Go.") as task:
        wait_until(lambda: any(run["hold"] for run in project.json("runs")))
        project.configure("[budget]\ndaily_cost = 5")
        assert task.wait(60) == 0


def test_a_flag_raises_the_users_budget_for_a_tasks_agent_too(project):
    project.configure("[budget]\ncost = 2")
    make_shop(project).server.script = looping(DOLLAR)
    project.run("task", "coder", "Go.", "--max-cost", "4", code=1)
    assert len(project.server.requests) == 4


def test_an_agent_cannot_leave_a_shared_cap_by_asking_several(project):
    inner = shell("coder", "retinue ask scout,reviewer Inner. --max-cost 50")
    project.server.script = lambda request: looping(DOLLAR) if "Inner" in request.prompts[0] else inner
    project.write(project.state / "agents/other.md", "Work.")
    project.run("ask", "coder,other", "Go.", "--max-cost", "5", "--allow", "exec", code=1)
    assert 5 <= project.json("cost")["total"]["cost"] < 7


def test_the_default_daily_cap_stops_only_runs_that_nobody_attends(project, clock):
    project.configure('[models.dear]\nmodel = "openai-chat:dear"\nprice = {input = 200, output = 0}')
    project.server.script = [say("Done.", DOLLAR)]
    project.run("ask", "scout", "Go.", "--model", "dear")
    assert "daily cap of $100" in project.json("ask", "scout", "Go.", code=4)["detail"]
    install(project, "claude")
    assert project.json("ask", "claude", "Go.", code=4)["hold"]["kind"] == "daily_cost"
    terminal = project.terminal("ask", "scout", "Go.")
    assert finish(terminal) == 0


def test_a_worker_stops_at_its_own_cap_and_leaves_the_rest_queued(project):
    project.server.script = [looping(DOLLAR), say("Done.", DOLLAR)]
    runs = queue(project, 3)
    assert "--max-cost 3" in project.run("worker", "--concurrency", "1", "--max-cost", "3", code=4).stderr
    assert [project.json("show", run)["state"] for run in runs] == ["completed", "queued", "queued"]
    project.run("worker", "--until-empty")
    assert len(project.server.requests) == 6


def test_agents_that_are_asked_together_share_one_cap(project):
    project.server.script = looping(DOLLAR)
    runs = json.loads(
        project.run("ask", "scout,coder,reviewer", "Go.", "--max-cost", "4", "--json", code=1).stdout
    )
    assert [run["reason"] for run in runs] == ["max_cost"] * 3
    assert 4 <= len(project.server.requests) <= 4 + 2
