"""The help for an agent that edits files, with a scripted engine."""

import asyncio
import json
import re

import pytest

from retinue.core.ports.models import ModelRequest, ModelSettings
from retinue.core.runs.transcript import ModelReply, Prompt, ToolCall, ToolResult
from retinue.models.local.calls import write_call
from retinue.models.local.model import LocalModel
from retinue.models.local.wire import Done, TextChunk
from retinue.tools.registry import BUILT_IN

TOOLS = [BUILT_IN[name].spec for name in ("read", "grep", "search", "write", "edit", "ask_user", "blocked")]
ASKED = Prompt("shipping_cost is wrong.")


def step(tool, text="text", error=None, **arguments):
    return [ModelReply(calls=(ToolCall("1", tool, json.dumps(arguments)),)), ToolResult("1", text, error)]


def model(**options):
    return LocalModel(ModelSettings("local:owner/name", options=options), {})


def sent(*messages, tools=TOOLS, **options):
    return json.loads(model(**options).preview(ModelRequest("Be brief.", tools, messages)))


def choices(*messages, **arguments):
    grammar = sent(*messages, **arguments)["grammar"]
    prose = ["prose"] if "ANSWER" in grammar.splitlines()[0] else []
    return " ".join([*prose, *re.findall(r'\\"name\\": \\"(\w+)', grammar)])


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        ([], "read search"),
        (step("read", error="not_found"), "read grep search"),
        (step("grep"), "read grep search"),
        (step("grep") * 2, "read search"),
        (step("read"), "read grep search write edit ask_user final_answer"),
        (
            [*step("grep"), *step("read", error="denied") * 3],
            "read grep search write ask_user blocked final_answer",
        ),
        ([*step("read"), ModelReply("Fixed."), Prompt("It fails.")], "read grep search write edit ask_user"),
        (
            [*step("read"), *step("edit", error="not_found")],
            "read grep search write edit ask_user final_answer",
        ),
        (step("read", error="not_found") * 4, "prose"),
    ],
)
def test_an_editor_looks_before_it_answers_and_reads_before_it_edits(messages, expected):
    assert choices(ASKED, *messages) == expected


def test_an_editor_may_edit_only_the_files_that_it_has_read():
    reads = [*step("read", path="a.py"), *step("read", error="not_found", path="b.py")]
    assert '"path": {"enum": ["a.py"]}' in sent(ASKED, *reads)["grammar"]


def edit_arguments(*messages, **options):
    rules = sent(ASKED, *messages, **options)["grammar"].splitlines()
    schemas = (json.loads(rule.partition("%json")[2]) for rule in rules if "%json" in rule)
    return next(schema["properties"] for schema in schemas if "old" in schema["properties"])


@pytest.mark.parametrize("error", ["no_match", "many_matches"])
def test_after_a_miss_an_editor_chooses_among_the_lines_that_occur_once_in_that_file(error):
    text = "def one():\n    pass\n\ndef two():\n    pass\n    return 2\n"
    reads = [*step("read", text, path="a.py"), *step("read", "other = 1", path="b.py")]
    assert "enum" not in edit_arguments(*reads)["old"]
    arguments = edit_arguments(*reads, *step("edit", error=error, path="a.py"))
    assert arguments["path"] == {"enum": ["a.py"]}
    assert arguments["old"] == {"enum": ["def one():", "def two():", "return 2"]}


def test_after_a_miss_in_a_long_file_only_the_lines_that_were_shown_are_offered():
    filler = [f"other{number} = 0;" for number in range(400)]
    text = "\n".join([*filler[:200], "shipping_cost = -1", *filler[200:]])
    steps = [*step("read", text, path="a.py"), *step("edit", error="no_match", path="a.py")]
    offered = edit_arguments(*steps, result_characters=400)["old"]["enum"]
    assert "shipping_cost = -1" in offered
    assert sum(map(len, offered)) <= 400


def test_an_editor_is_reminded_of_the_request_and_not_of_the_instructions_after_it():
    asked = Prompt(f"{ASKED.text}\n\nYou need not commit.")
    reminder = sent(asked, ModelReply("Done."), Prompt("It fails."), *step("grep"))["messages"][-1]["content"]
    assert reminder.endswith(f"Request: {ASKED.text}\nTake the next step.")


def test_an_agent_that_cannot_edit_may_answer_at_once():
    assert choices(ASKED, tools=TOOLS[:2]) == "prose read grep"


def test_an_editor_is_not_urged_to_answer_after_its_first_result():
    request = sent(ASKED, *step("grep"))
    assert request["call_penalty"] == 0
    assert "plain English" not in request["messages"][-1]["content"]


@pytest.mark.parametrize(("error", "again"), [("no_match", True), ("many_matches", True), ("denied", False)])
def test_an_edit_that_missed_is_to_be_corrected_and_not_given_up(error, again):
    advice = sent(ASKED, *step("read"), *step("edit", error=error))["messages"][-1]["content"]
    assert ("Call edit again" in advice) is again


class Engine:
    """Gives each request the next output."""

    alive = True

    def __init__(self, outputs, cut_short):
        self.requests = []
        self._events = (event for output in outputs for event in (TextChunk(output), Done(None, cut_short)))

    def send(self, request):
        self.requests.append(request)

    async def receive(self):
        return next(self._events)


def replied(*outputs, after="exec", cut_short=False):
    local, shown = model(), []
    local._child = engine = Engine(outputs, cut_short)
    request = ModelRequest("Be brief.", TOOLS, [ASKED, *step(after)])
    return asyncio.run(local.complete(request, shown.append)).reply, shown, engine.requests


def test_after_a_read_an_editor_says_what_is_wrong_and_then_calls():
    call = write_call("edit", "{}")
    reply, shown, (thinking, calling) = replied("The sign.", call, after="read")
    assert (reply, shown) == (ModelReply("The sign.", (ToolCall("", "edit", "{}"),)), ["The sign."])
    assert thinking.grammar.startswith("start: ANSWER\n")
    assert calling.messages[:-2] == thinking.messages
    later = sent(ASKED, *step("read"), reply)["messages"]
    assert [each["content"] for each in later] == [*(each.content for each in calling.messages), call]


def test_the_answering_call_becomes_a_plain_answer_and_goes_back_as_it_was_written():
    output = write_call("final_answer", '{"text": "Fixed \\"it\\"."}')
    reply, shown, _ = replied(output)
    assert (reply, shown) == (ModelReply('Fixed "it".'), ['Fixed "it".'])
    assert sent(ASKED, reply, Prompt("It fails."))["messages"][-2]["content"] == output


def test_an_answer_that_starts_like_a_call_without_tags_is_shown_whole():
    reply, shown, _ = replied('[{"name": "teapot"}]')
    assert (reply, shown) == (ModelReply('[{"name": "teapot"}]'), ['[{"name": "teapot"}]'])


def test_an_answering_call_that_is_cut_short_is_a_truncated_answer():
    reply, shown, _ = replied(write_call("final_answer", '{"text": "Fixed."}')[:-20], cut_short=True)
    assert (reply, shown) == (ModelReply(finish="length"), [])


def test_a_long_file_is_cut_around_what_the_first_request_names():
    filler = "".join(f"def other{number}():\n    return {number}\n\n" for number in range(200))
    wanted = "def shipping_cost():\n    return -1\n"
    later = [ModelReply("Fixed."), Prompt("other7 fails.")]
    result = step("read", filler + wanted + filler + "[The end.]")
    shown = sent(ASKED, *later, *result, result_characters=400)["messages"][-1]["content"]
    assert wanted in shown
    assert "[The end.]" in shown
    assert shown.count("characters are left out") == 2
