import asyncio
import pickle

import pytest

import retinue
from retinue.core.limits import PROMPT_BYTES
from retinue.core.runs.events import CancelRequested
from retinue.ledger.writer import Ledger
from tests.support.model_server import call, hang, say
from tests.support.waiting import wait_until


@pytest.fixture
def client(project):
    project.share_prices()
    return retinue.Retinue(project.root, environ=project.environ)


@pytest.fixture
def async_client(project):
    project.share_prices()
    return retinue.AsyncRetinue(project.root, environ=project.environ)


def mailer(outbox):
    @retinue.tool(capabilities=["external"])
    def send_mail(to: str, copies: int = 1) -> dict[str, int]:
        """Send a mail."""
        outbox.append(to)
        return {"sent": copies}

    return send_mail


def test_every_exported_name_exists():
    assert all(getattr(retinue, name).__name__ == name for name in retinue.__all__)


def test_a_run_from_python_is_the_run_that_the_command_line_sees(project, client):
    project.server.script = [say("Hello there."), say("Again.")]
    texts, events = [], []
    run = client.ask("scout", "Hi", attendant=retinue.Attendant(on_text=texts.append, on_event=events.append))
    assert (run.state, run.output, "".join(texts)) == (
        retinue.State.COMPLETED,
        "Hello there.",
        "Hello there.",
    )
    assert client.runs() == [run] and client.run(run.id[:6]) == run
    assert list(client.watch(run)) == client.events(run) == events
    assert client.events(run, after=1) == events[1:]
    assert project.json("show", "last")["id"] == run.id
    assert client.ask("scout", "More", continues=run, budget=retinue.Budget(turns=1)).output == "Again."


def test_a_function_is_a_tool_under_the_policy(project, client):
    outbox = []
    tools = [mailer(outbox)]
    project.server.script = [call("send_mail", to=7), call("send_mail", to="ops"), say("Sent.")]
    run = client.ask("coder", "Mail", tools=tools)
    assert (run.reason, outbox) == (retinue.Reason.APPROVAL, [])

    assert client.approve(client.approvals()[0], tools=tools).output == "Sent."
    assert outbox == ["ops"] and project.results[1] == '{"sent":1}'

    client.ask("scout", "Mail", tools=tools, allow=["external"])
    assert outbox == ["ops"] and "policy denies" in project.results[1]


def test_a_run_cannot_go_on_without_its_tools_but_the_decision_stands(project, client):
    outbox = []
    project.server.script = [call("send_mail", to="ops"), say("Not sent.")]
    run = client.ask("coder", "Mail", tools=[mailer(outbox)])
    error = project.json("deny", "last", code=5)["error"]
    assert error["code"] == "tools_changed"
    assert "is recorded" in error["message"] and '-  "send_mail": {' in error["message"]
    with pytest.raises(retinue.ConflictError) as refusal:
        client.resume(run)
    assert pickle.loads(pickle.dumps(refusal.value)).code == "tools_changed"  # as a process pool would
    assert client.resume(run, tools=[mailer(outbox)]).output == "Not sent." and outbox == []


def test_an_attendant_can_approve(project, async_client):
    async def approve(approval):
        asked.append(approval.rule)
        return retinue.Verdict(approved=True, scope="conversation")

    asked, outbox = [], []
    project.server.script = [call("send_mail", to="a"), call("send_mail", to="b"), say("Sent.")]
    asyncio.run(
        async_client.ask(
            "coder", "Mail", tools=[mailer(outbox)], attendant=retinue.Attendant(approve=approve)
        )
    )
    assert (asked, outbox) == (["tool send_mail"], ["a", "b"])


def test_runs_execute_side_by_side(project, async_client):
    async def ask_all():
        return await asyncio.gather(*(async_client.ask("scout", str(number)) for number in range(8)))

    project.server.script = [call("list"), lambda request: say(request.prompts[0])]
    assert [run.output for run in asyncio.run(ask_all())] == list("01234567")


@pytest.mark.parametrize("way", ["task", "cancel"])
def test_cancelling_the_task_or_the_run_cancels_the_run(project, async_client, way):
    async def ask_and_cancel():
        task = asyncio.create_task(async_client.ask("scout", "Hi"))
        await asyncio.to_thread(wait_until, lambda: project.server.requests)
        task.cancel() if way == "task" else await async_client.cancel("last")
        await asyncio.wait([task])
        return task.cancelled()

    project.server.script = [hang()]
    assert asyncio.run(ask_and_cancel()) == (way == "task")
    assert async_client.run("last").state == "cancelled"


def test_a_wrong_argument_cannot_damage_the_record(project, client):
    project.server.script = [call("write", path="a", content="a")]
    with pytest.raises(retinue.UsageError, match="unattended"):
        client.ask("coder", "Go", unattended=1)
    run = client.ask("coder", "Go")
    with pytest.raises(retinue.UsageError, match="always"):
        client.approve(run.approval, "always")
    assert client.cancel(run).state == "cancelled"


@pytest.mark.parametrize("moment", ["run_created", "state_changed", "model_replied"])
def test_a_callback_that_raises_fails_the_run(project, client, moment):
    project.server.script = [call("list"), say("Done.")]
    attendant = retinue.Attendant(on_event=lambda event: event.type == moment and 1 / 0)
    run = client.ask("scout", "Go", attendant=attendant)
    assert run.reason == "internal_error" and "ZeroDivisionError" in run.detail


def test_no_effect_starts_after_a_cancellation_is_committed(project, client):
    def cancel_now(event):
        if event.type == "model_replied":
            Ledger(project.state).post(event.run, CancelRequested())

    project.server.script = [call("write", path="a", content="a")]
    run = client.ask("coder", "Go", allow=["write"], attendant=retinue.Attendant(on_event=cancel_now))
    assert run.state == "cancelled" and project.read("a") is None


def test_mistakes_are_typed_errors(client):
    with pytest.raises(retinue.NotFoundError):
        client.run("last")
    with pytest.raises(retinue.UsageError, match=r"@retinue\.tool"):
        client.ask("scout", "Hi", tools=[len])
    with pytest.raises(retinue.UsageError, match="budget"):
        client.ask("scout", "Hi", budget=retinue.Budget(turns=-1))
    with pytest.raises(TypeError, match="modle"):
        client.ask("scout", "Hi", modle="x")


def test_a_denial_with_a_message_that_cannot_be_stored_decides_nothing(project, client):
    project.server.script = [call("write", path="a", content="")]
    run = client.ask("coder", "Write")
    with pytest.raises(retinue.UsageError, match="The message is larger"):
        client.deny(run.approval, "x" * (PROMPT_BYTES + 1))
    assert client.run(run) == run


def test_why_a_run_cannot_go_on_is_recorded_without_a_key(project, client):
    agent, key = "---\ntools: [ask_user]\n---\nYou ask.", "sk-pasted-by-mistake"
    project.environ["OPENAI_API_KEY"] = key
    project.write(".retinue/agents/asker.md", agent)
    project.server.script = [call("ask_user", question="Which?")]
    run = client.ask("asker", "Ask")
    project.write(".retinue/agents/asker.md", f"{agent}\nUse {key}.")
    with pytest.raises(retinue.ConflictError):
        client.answer(run, "Blue.")
    assert "+Use [hidden: OPENAI_API_KEY]." in client.run(run).detail
