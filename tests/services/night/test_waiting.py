"""What will pass is waited out, and what needs a person fails nothing."""

import json
import threading

import pytest

from tests.support.agents import install, script, shell
from tests.support.logins import sign_in
from tests.support.model_server import call, error, say
from tests.support.serving import Served
from tests.support.tasks import make_shop, subjects, write_plan
from tests.support.waiting import wait_until

HOURS = 5 * 3600
OTHER = "anthropic:claude-sonnet-5-5"


def queue(project, count, *flags):
    return [project.json("ask", "scout", "Go.", "--queue", *flags)["id"] for _ in range(count)]


def states(project, runs):
    return [project.json("show", run)["state"] for run in runs]


def limited(clock, otherwise, applies=lambda _: True):
    """A script that refuses for five hours, and says so."""
    reset = clock.now() + HOURS

    def reply(request):
        if (left := reset - clock.now()) > 0 and applies(request):
            return error(429, "Quota reached", {"retry-after": round(left) + 1})
        return otherwise(request)

    return reply


def test_a_quota_puts_its_accounts_runs_to_sleep_and_no_others(project, clock):
    project.server.script = limited(
        clock, lambda _: say("Done."), lambda request: request.wire != "anthropic"
    )
    runs = queue(project, 4) + queue(project, 1, "--model", OTHER)
    assert clock.work("--concurrency", "1") == [pytest.approx(HOURS, abs=60)]
    assert states(project, runs) == ["completed"] * 5
    assert [request.wire for request in project.server.requests] == ["openai-chat", "anthropic"] + [
        "openai-chat"
    ] * 4


def test_a_quota_with_no_named_end_is_tried_less_and_less_often_and_never_given_up(project, clock):
    end = clock.now() + 3 * 3600
    refusal = error(429, headers={"x-should-retry": "false"})
    project.server.script = lambda _: refusal if clock.now() < end else say("Done.")
    runs = queue(project, 3)
    jumps = clock.work("--concurrency", "1")
    assert jumps[:7] == pytest.approx([30, 60, 120, 240, 480, 900, 900], abs=10)
    assert (states(project, runs), len(project.server.requests)) == (["completed"] * 3, len(jumps) + 3)


@pytest.mark.parametrize("refusal", [error(401, "Incorrect API key"), error(429, code="insufficient_quota")])
def test_a_wrong_key_or_no_credit_holds_the_queue_until_it_is_fixed(project, refusal):
    project.configure(
        f"notify = {json.dumps(['sh', '-c', f'echo $RETINUE_NOTIFY_STATE >> {project.home}/told'])}"
    )
    project.server.script = [refusal]
    runs = queue(project, 3)
    project.run("worker", "--until-empty", "--concurrency", "1", code=4)
    assert [project.json("show", run)["hold"]["kind"] for run in runs] == ["account"] * 3
    assert len(project.server.requests) == 1
    wait_until(lambda: project.read(project.home / "told") == "queued\n")
    project.server.script = [say("Done.")]
    project.run("worker", "--until-empty")
    assert states(project, runs) == ["completed"] * 3


def test_a_worker_without_the_key_exits_at_once(project):
    project.server.script = [say("Done.")]
    project.configure('[models.m]\nmodel = "openai-chat:gpt-4.1"\napi_key_env = "MINE"')
    project.environ["MINE"] = "dummy"
    runs = queue(project, 1, "--model", "m")
    project.run("worker", "--until-empty", env=project.environ | {"MINE": ""}, code=4)
    project.run("worker", "--until-empty")
    assert states(project, runs) == ["completed"]


def test_a_reply_to_anyone_wakes_the_runs_that_sleep_for_that_account(project, clock):
    project.server.script = [error(429, headers={"retry-after": HOURS})]
    [run] = queue(project, 1)
    with project.start("worker", "--until-empty") as worker:
        wait_until(lambda: project.json("show", run)["hold"])
        project.server.script = [say("Done.")]
        project.run("ask", "scout", "Go.")
        assert worker.wait(60) == 0


def test_a_failed_run_makes_the_worker_exit_1(project):
    project.server.script = [error(400, "No")]
    queue(project, 1)
    project.run("worker", "--until-empty", code=1)


def test_a_run_that_has_run_out_of_credit_can_be_resumed(project):
    project.server.script = [error(400, "Your credit balance is too low")]
    assert project.json("ask", "scout", "Go.", code=4)["hold"]["kind"] == "account"
    project.server.script = [say("Done.")]
    assert project.json("resume", "last")["output"] == "Done."


def test_a_plan_in_the_foreground_sleeps_through_a_quota(project, clock):
    players = make_shop(project).server.script
    players |= {"one": ["touch one"], "two": ["touch two"]}
    write_plan(project, one="", two="")
    project.server.script = limited(clock, players, lambda request: request.turn == 1)
    with project.start("task", "coder", "--plan", "backlog", "--land") as plan:
        wait_until(lambda: sum(bool(run["hold"]) for run in project.json("runs")) == 2)
        clock.advance(HOURS + 10)
        assert plan.wait(60) == 0, plan.stderr.read()
    assert sorted(subjects(project)) == ["Do one", "Do two"]


def test_a_task_on_a_subscription_is_not_shown_as_free(project):
    make_shop(project).server.script["one"] = ["touch one"]
    install(project, "claude")
    sign_in(project, "claude")
    write_plan(project, one="")
    assert project.run("task", "claude", "--plan", "backlog").stdout.count("by login") == 2


def test_a_fallback_model_goes_on_in_the_same_conversation(project, clock):
    steps = script(shell("coder", "echo once >> log"), say("Done."))
    project.server.script = limited(
        clock, steps, lambda request: request.turn and request.wire != "anthropic"
    )
    run = project.json("ask", "coder", "Go.", "--allow", "exec", "--fallback", OTHER)
    assert (run["output"], run["real_model"], project.read("log")) == ("Done.", OTHER[10:], "once\n")
    assert len(project.results) == 1


def test_when_both_are_unavailable_the_run_sleeps_for_the_sooner(project, clock):
    end = clock.now() + 600
    refusals = {"openai-chat": error(429, headers={"retry-after": HOURS}), "anthropic": error(401)}
    project.server.script = lambda request: refusals[request.wire] if clock.now() < end else say("Done.")
    queue(project, 1, "--fallback", OTHER)
    assert clock.work() == [pytest.approx(HOURS, abs=60)]


def test_a_fallback_agent_is_told_the_work_so_far_and_the_first_hears_of_it_later(project, clock):
    install(project, "claude", "codex")
    claude = script(shell("claude", "echo once >> log"), say("Claude is back."))
    project.server.script = limited(
        clock,
        lambda request: claude(request) if request.wire == "anthropic" else say("Codex has finished."),
        lambda request: request.turn and request.wire == "anthropic",
    )
    run = project.json("ask", "claude", "Keep a log.", "--allow", "exec", "--fallback", "codex")
    told = project.server.requests[-1].prompts[-1]
    assert (run["output"], project.read("log")) == ("Codex has finished.", "once\n")
    assert told.startswith("Keep a log.") and "echo once >> log" in told
    clock.advance(HOURS + 10)
    project.run("ask", "claude", "And now?", "--continue", run["id"])
    assert "Codex has finished." in "".join(project.server.requests[-1].prompts)


def spare(project):
    project.write(project.state / "agents/spare.md", f"---\nmodel: {OTHER}\n---\nWork.")


@pytest.mark.parametrize("fallback", ["spare", OTHER])
@pytest.mark.parametrize("fault", [error(401), error(404, "model: m"), None], ids=["key", "model", "no key"])
def test_a_fallback_that_cannot_work_leaves_the_run_to_its_own_agent(project, clock, fallback, fault):
    spare(project)
    first = limited(clock, lambda _: say("Done."))
    project.server.script = lambda request: fault if request.wire == "anthropic" else first(request)
    runs = queue(project, 1, "--fallback", fallback)
    if not fault:
        del project.environ["ANTHROPIC_API_KEY"], project.environ["ANTHROPIC_BASE_URL"]
    assert clock.work() == [pytest.approx(HOURS, abs=60)]
    assert states(project, runs) == ["completed"]


def test_a_fallback_agent_is_bound_by_the_users_words_and_the_first_agents_tools(project, clock):
    spare(project)
    project.write(project.state / "agents/mine.md", "---\ntools: [write, ask_user]\n---\nBe tidy.")
    first = [
        call("ask_user", question="Where?"),
        call("write", path="data", content=""),
        limited(clock, None),
    ]
    second = [shell("coder", "touch made"), say("Done.")]
    project.server.script = lambda request: (second if request.wire == "anthropic" else first)[request.turn]
    project.run("ask", "mine", "Go.", "--fallback", "spare", "--allow", "exec", code=4)
    project.run("answer", "last", "Only staging.", code=4)
    project.run("deny", "last", "--message", "Keep the data.")
    told = project.server.requests[-1].prompts[0]
    assert all(words in told for words in ("Be tidy.", "Only staging.", "Keep the data."))
    assert project.read("made") is None


def test_a_fallback_agent_that_sleeps_is_steered_and_keeps_the_run(project, clock):
    spare(project)
    later = limited(clock, lambda _: say("Done."))
    project.server.script = lambda request: (
        call("list") if (request.wire, request.turn) == ("anthropic", 0) else later
    )
    run = project.json("ask", "scout", "Go.", "--fallback", "spare", code=4)["id"]
    project.run("steer", run, "Hurry.")
    clock.advance(HOURS + 10)
    assert project.json("resume", run)["output"] == "Done."
    assert (project.server.requests[-1].wire, project.server.requests[-1].prompts[-1]) == (
        "anthropic",
        "Hurry.",
    )


def test_a_delegates_quota_is_no_reason_for_its_parents_fallback(project, clock):
    spare(project)
    project.write(project.state / "agents/lead.md", "---\ndelegates: [spare]\n---\nLead.")
    lead = script(call("delegate", agent="spare", prompt="Look."), say("Led."))
    child = limited(clock, lambda _: say("Seen."))
    project.server.script = lambda request: child if request.wire == "anthropic" else lead
    project.run("ask", "lead", "Go.", "--fallback", "coder", code=4)
    assert not project.events(type="fell_back")


@pytest.mark.parametrize(
    "arguments", [["spare", "--plan", "backlog"], ["coder", "Do one", "--review", "spare"]]
)
def test_a_worker_that_lacks_one_agents_key_holds_the_task(project, arguments):
    players = make_shop(project).server.script
    players["one"], players.reviews = ["touch one"], [{"verdict": "approve"}]
    write_plan(project, one="")
    spare(project)
    run = project.json("task", *arguments, "--queue")["id"]
    lacking = {name: value for name, value in project.environ.items() if "ANTHROPIC" not in name}
    project.run("worker", "--until-empty", env=lacking, code=4)
    project.run("worker", "--until-empty")
    assert states(project, [run]) == ["completed"]


def test_a_question_in_a_queued_plan_strands_no_task_that_sleeps(project, clock):
    players = make_shop(project).server.script
    players |= {"one": [call("ask_user", question="Which?")], "two": ["touch two"]}
    write_plan(project, one="", two="")
    project.server.script = limited(clock, players, lambda request: "Do two" in request.prompts[0])
    project.run("task", "coder", "--plan", "backlog", "--land", "--queue")
    clock.work(code=4)
    assert subjects(project) == ["Do two"]


def test_a_programs_side_request_wakes_no_run(project, clock):
    install(project, "opencode")
    titled = threading.Event()

    def reply(request):
        if not request.tools:
            titled.set()
            return say("A title")
        titled.wait(30)
        return error(429, headers={"retry-after": HOURS})

    project.server.script = reply
    run = project.json("ask", "opencode", "Go.", code=4)
    assert (titled.is_set(), run["hold"]["kind"], run["real_model"]) == (True, "quota", None)


def test_a_task_lands_with_its_fallback_over_several_rounds(project, clock):
    make_shop(project)
    spare(project)

    def stand_in(request):
        if "Review a change" in request.prompts[0]:
            return say('{"verdict": "approve"}')
        is_second = "The agent said: Begun." in request.prompts[0] and "Do it" in request.prompts[0]
        command = "git checkout -q main -- shop.py" if is_second else "touch made; echo total = 0 >> shop.py"
        return say("Begun.") if request.turn else shell("coder", command)

    project.server.script = limited(clock, stand_in, lambda request: request.wire != "anthropic")
    run = project.json("task", "coder", "Do it", "--fallback", "spare", "--review", "spare", "--land")
    assert (run["attempts"], run["landed"], project.read("made")) == (2, True, "")
    assert run["fallback"] == "spare"


@pytest.mark.parametrize(
    ("agent", "fallback", "words"),
    [("claude", "codx", "Did you mean `codex`"), ("scout", "x", "KIND:MODEL")],
)
def test_a_fallback_that_could_not_work_is_refused_at_once(project, agent, fallback, words):
    install(project, "claude")
    assert words in project.run("ask", agent, "Go.", "--fallback", fallback, code=2).stderr


def test_the_same_key_retries_a_failed_run_which_is_told_what_was_done(project):
    arguments = ("ask", "coder", "Go.", "--key", "k", "--allow", "exec")
    project.server.script = [shell("coder", "echo once >> log"), error(400, "No")]
    failed = project.json(*arguments, code=1)
    project.server.script = [error(400, "No")]
    project.run(*arguments, code=1)
    project.server.script = [call("list"), say("Done.")]
    arguments = (*arguments, "--max-cost", "5")
    retried = project.json(*arguments)
    assert "echo once >> log" in project.server.requests[-1].prompts[0]
    assert failed["id"] != retried["id"] == project.json(*arguments)["id"]


def test_the_agent_of_a_retried_task_is_told_too(project):
    make_shop(project).server.script = [shell("coder", "touch one"), error(400, "No")]
    for _ in range(2):
        project.run("task", "coder", "Go.", "--key", "k", code=1)
    assert "touch one" in project.server.requests[-1].prompts[0]


def test_a_request_that_is_sent_again_over_http_is_no_retry(project):
    project.server.script = [error(400, "No")]
    with Served(project) as served:

        def post():
            body = {"agent": "scout", "prompt": "Go."}
            return served.request("POST", "/runs", json=body, headers={"Idempotency-Key": "k"}).json()

        first = post()["id"]
        wait_until(lambda: states(project, [first]) == ["failed"])
        assert post()["id"] == first
