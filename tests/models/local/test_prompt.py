import json

import pytest

from retinue.core.errors import UsageError
from retinue.core.ports.models import ModelRequest, ModelSettings
from retinue.core.runs.transcript import ModelReply, Prompt, ToolCall, ToolResult, ToolSpec
from retinue.models.local.model import LocalModel
from retinue.models.local.repetition import repeats
from retinue.tools.files.artifacts import read_artifact
from retinue.tools.registry import BUILT_IN

TOOLS = [BUILT_IN["read"].spec, BUILT_IN["exec"].spec, read_artifact.spec]
ASKED = Prompt("What is in a.txt?")


def step(text, path="a.txt", id="1", error=None):
    return [ModelReply(calls=(read(path, id),)), ToolResult(id, text, error)]


def read(path, id=""):
    return ToolCall(id, "read", json.dumps({"path": path}))


def sent(*messages, tools=TOOLS, **settings):
    model = LocalModel(ModelSettings("local:owner/name", **settings), {})
    return json.loads(model.preview(ModelRequest("Be brief.", tools, messages)))


def test_without_tools_the_conversation_goes_as_it_is():
    assert sent(Prompt("Hi"), ModelReply("Hello"), Prompt("Bye"), tools=[], max_output_tokens=7) == {
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "content": "Hello"},
            {"role": "user", "content": "Bye"},
        ],
        "grammar": None,
        "max_tokens": 7,
        "sampling": {"temperature": 0},
        "call_penalty": 0,
    }


def test_a_later_request_begins_with_the_whole_of_an_earlier_one():
    earlier = sent(ASKED, *step("one"))["messages"]
    later = sent(ASKED, *step("one"), *step("x" * 9000, "b.txt", "2"))["messages"]
    assert later[: len(earlier)] == earlier


def test_roles_alternate_even_after_several_calls_and_an_unanswered_prompt():
    both = ModelReply(calls=(read("a.txt", "1"), read("b.txt", "2")))
    messages = sent(ASKED, both, ToolResult("1", "first"), ToolResult("2", "second"), Prompt("Well?"))[
        "messages"
    ]
    assert [message["role"] for message in messages] == ["system", "user", "assistant", "user"]
    assert all(text in messages[-1]["content"] for text in ("first", "second", "Well?"))


def test_a_long_result_keeps_both_ends_and_says_what_is_left_out():
    result = "start" + "x" * 1000 + "end"
    shown = sent(ASKED, *step(result), options={"result_characters": 100})["messages"][-1]["content"]
    assert "start" + "x" * 70 + "\n[908 characters are left out" in shown
    assert "]\n" + "x" * 22 + "end" in shown


def test_the_arguments_for_paging_wait_for_a_result_that_is_too_long():
    short, long = sent(ASKED, *step("short")), sent(ASKED, *step("x" * 9000))
    assert "offset" not in json.dumps(short)
    assert "offset" in long["grammar"]
    assert "offset" in long["messages"][-1]["content"]


def test_optional_arguments_are_shown_for_a_small_tool_or_on_request():
    assert "timeout" in sent(ASKED)["messages"][0]["content"]
    whole = sent(ASKED, options={"all_arguments": True})
    assert "offset" in whole["messages"][0]["content"]
    assert "offset" in whole["grammar"]


def test_select_waits_for_a_response_that_is_too_long():
    properties = {"path": {"type": "string"}, "select": {"type": "string"}}
    tools = [ToolSpec("read", "Get it.", {"type": "object", "properties": properties})]
    short, long = (json.dumps(sent(ASKED, *step(text), tools=tools)) for text in ("short", "x" * 9000))
    assert ("select" in short, "select" in long) == (False, True)


def test_read_artifact_is_offered_once_a_result_names_it():
    assert "read_artifact" not in json.dumps(sent(ASKED, *step("short")))
    paged = sent(ASKED, *step("[Page 1 of 2. For another, call read_artifact.]"))
    assert "read_artifact" in paged["grammar"]
    assert "read_artifact" in paged["messages"][0]["content"]


def test_after_four_failed_calls_in_a_row_only_the_answer_is_left():
    failed = step("No such file.", error="not_found")
    assert "read" in sent(ASKED, *failed, *step("text"), *failed * 3)["grammar"]
    assert "read" not in sent(ASKED, *failed * 4)["grammar"]
    assert "read" in sent(ASKED, *failed * 4, ModelReply("Sorry."), Prompt("Try b.txt."))["grammar"]


def test_after_the_same_call_gave_the_same_result_only_the_answer_is_left():
    before = [ASKED, *step("old"), *step("other", "b.txt")]
    assert "read" in sent(*before, *step("new"))["grammar"]
    circling = sent(*before, *step("old"))
    assert "read" not in circling["grammar"]
    assert circling["messages"][-1]["content"].endswith("Now answer in plain words: What is in a.txt?")


def test_only_a_successful_result_makes_a_further_call_less_likely():
    endings = [[], step("No such file.", error="not_found"), step("text")]
    assert [sent(ASKED, *ending)["call_penalty"] for ending in endings] == [0, 0, 2.5]


def test_text_that_is_not_unicode_can_still_be_sent():
    assert sent(Prompt("caf\udce9"))["messages"][-1]["content"] == "caf?"


@pytest.mark.parametrize(
    ("made", "expected"), [("", False), ("a", True), ("b", False), ("ab", False), ("abab", True)]
)
def test_a_call_is_a_repeat_if_it_was_the_last_or_was_made_twice(made, expected):
    messages = [ASKED, *(message for path in made for message in step("text", path))]
    assert repeats(read("a"), messages) is expected


def test_a_failed_call_in_between_is_no_reason_to_repeat_one():
    assert repeats(read("a.txt"), [ASKED, *step("text"), *step("No such file.", "b.txt", error="not_found")])


def test_a_path_in_the_workspace_cannot_start_with_a_slash():
    assert '"path": {"pattern": "^[^/]"' in sent(ASKED)["grammar"]


def test_a_new_prompt_may_lead_to_the_same_call_again():
    assert not repeats(read("a.txt"), [ASKED, *step("text"), ModelReply("Text."), Prompt("And now?")])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"temprature": 1}, "local:owner/name has no option `temprature`. Did you mean `temperature`?"),
        ({"top_p": 3}, "An option of local:owner/name is wrong: Expected `float` <= 1.0 - at `top_p`."),
    ],
)
def test_a_wrong_option_is_named(options, expected):
    with pytest.raises(UsageError) as raised:
        LocalModel(ModelSettings("local:owner/name", options=options), {}).check()
    assert str(raised.value).startswith(expected)
