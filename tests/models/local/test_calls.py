import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retinue.core.runs.transcript import ModelReply, ToolCall, ToolSpec
from retinue.models.local.calls import grammar, is_call, read_call, write_call

names = st.text(min_size=1, max_size=8)
values = st.one_of(st.text(max_size=8), st.integers(), st.just("}]</tool_call>"), st.lists(st.booleans()))
arguments = st.dictionaries(st.text(max_size=5), values, max_size=3).map(json.dumps)


@given(names, arguments)
def test_a_written_call_reads_back_the_same(name, arguments):
    assert read_call(write_call(name, arguments)) == ModelReply(calls=(ToolCall("", name, arguments),))


@given(names, arguments)
def test_a_call_cut_anywhere_is_either_whole_or_marked_as_cut_short(name, arguments):
    output = write_call(name, arguments)
    for end in range(1, len(output)):
        assert is_call(output[:end])
        reply = read_call(output[:end])
        if reply.finish == "done":
            assert reply.calls == (ToolCall("", name, arguments),)
        else:
            assert (reply.finish, reply.text) == ("length", "")
            for call in reply.calls:
                with pytest.raises(json.JSONDecodeError):
                    json.loads(call.arguments)


def test_an_answer_that_quotes_a_call_is_no_call():
    assert not is_call("Write " + write_call("read", "{}"))


def schemas(grammar):
    return [json.loads(line.partition("%json ")[2]) for line in grammar.splitlines() if "%json " in line]


def test_the_grammar_admits_no_invented_argument_unless_the_schema_asks_for_them():
    properties = {"city": {"type": "string"}}
    tools = [
        ToolSpec("silent", "", {"properties": properties}),
        ToolSpec("open", "", {"properties": properties, "additionalProperties": True}),
    ]
    assert [schema["additionalProperties"] for schema in schemas(grammar(tools))] == [False, True]


def test_with_no_tool_left_the_grammar_admits_only_an_answer():
    assert grammar([]).splitlines()[0] == "start: ANSWER"
