"""Ollama's own API, against a stand-in that loads, truncates and refuses as Ollama 0.24 does."""

import json
import re
from http.server import BaseHTTPRequestHandler

import pytest

from retinue.core.ports.models import ModelFailure
from retinue.core.runs.transcript import Prompt, ToolCall
from retinue.core.runs.usage import Tokens
from tests.support.loopback import serve_http
from tests.support.model_client import GO, complete, results_for


class StandIn(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        ollama = self.server
        models = [{"name": "m:latest", "context_length": ollama.loads[-1]}] if ollama.loads else []
        self.send(200, {"version": ollama.version} if self.path == "/api/version" else {"models": models})

    def do_POST(self):
        ollama, raw = self.server, self.rfile.read(int(self.headers["content-length"]))
        body = json.loads(raw)
        window = min(body["options"].get("num_ctx", ollama.default), ollama.trained)
        if body["model"].removesuffix(":cloud") != "m":
            return self.send(404, {"error": f"model '{body['model']}' not found"})
        if window > ollama.memory:
            return self.send(500, {"error": "model requires more system memory than is available"})
        if ollama.loads[-1:] != [window]:
            ollama.loads.append(window)
        if not body["messages"]:
            return self.send(200, {"done": True, "done_reason": "load"})
        if (size := len(raw) // 3) > window and body.get("truncate") is False:
            return self.send(400, {"error": "the input length exceeds the context length"})
        ollama.chats.append(body)
        message, reason = ollama.reply(body), "stop"
        if size > window or (size + ollama.output > window and body.get("shift") is not False):
            message = {"content": "What was the task?"}
        elif size + ollama.output > window:
            message, reason = {"content": "Let me"}, "length"
        counts = {"prompt_eval_count": size, "eval_count": min(ollama.output, window - size)}
        return self.send(
            200, {"message": message, "done": False}, {"done": True, "done_reason": reason} | counts
        )

    def send(self, status, *lines):
        self.send_response(status)
        self.end_headers()
        self.wfile.write("".join(f"{json.dumps(line)}\n" for line in lines).encode())


@pytest.fixture
def ollama():
    with serve_http(StandIn) as server:
        vars(server).update(version="0.24.0", default=4096, trained=262_144, memory=10**6, output=10)
        server.loads, server.chats, server.reply = [], [], lambda body: {"content": "Hi"}
        server.environ = {"OLLAMA_HOST": f"127.0.0.1:{server.server_port}"}
        yield server


def reads(path):
    return {"tool_calls": [{"id": f"call_{path}", "function": {"name": "read", "arguments": {"path": path}}}]}


@pytest.mark.parametrize(
    ("machine", "settings", "loads"),
    [
        ({}, {}, [4096, 32_768]),
        ({"loads": [32_768]}, {}, [32_768]),
        ({"default": 131_072}, {}, [131_072]),
        ({"trained": 8192}, {}, [4096, 8192]),
        ({"memory": 20_000}, {}, [4096, 16_384]),
        ({"memory": 5000}, {}, [4096]),
        ({}, {"context_window": 10_000}, [10_000]),
        ({}, {"options": {"num_ctx": 2048}}, [2048]),
    ],
)
def test_the_window_is_large_enough_to_work_in_and_never_below_the_servers_own(
    ollama, machine, settings, loads
):
    vars(ollama).update(machine)
    assert complete(ollama, "ollama", **settings).reply.text == "Hi"
    assert ollama.loads == loads


def test_a_hosted_model_is_not_loaded(ollama):
    complete(ollama, "ollama", name="m:cloud")
    assert [chat["options"] for chat in ollama.chats] == [{}]


def test_calls_and_thinking_go_back_in_ollamas_form(ollama):
    ollama.reply = lambda body: {"thinking": "Hm.", **reads("a")}
    completion = complete(ollama, "ollama")
    assert completion.reply.calls == (ToolCall("call_a", "read", '{"path":"a"}'),)
    assert completion.tokens == Tokens(completion.tokens.input, 10)

    complete(ollama, "ollama", GO, completion.reply, *results_for(completion.reply))
    assert ollama.chats[-1]["messages"][2:] == [
        {"role": "assistant", "content": "", "thinking": "Hm.", **reads("a")},
        {"role": "tool", "tool_call_id": "call_a", "tool_name": "read", "content": "result of read"},
    ]


def test_options_for_chat_completions_keep_their_meaning(ollama):
    options = {"temperature": 0, "stop": "END", "reasoning_effort": "none", "keep_alive": "1h"}
    url = f"http://{ollama.environ['OLLAMA_HOST']}/v1"
    complete(ollama, "ollama", options=options, max_output_tokens=99, base_url=url)
    [chat] = ollama.chats
    assert chat["options"] == {"temperature": 0, "stop": ["END"], "num_predict": 99, "num_ctx": 32_768}
    assert (chat["think"], chat["keep_alive"]) == (False, "1h")


@pytest.mark.parametrize(
    ("machine", "name", "prompt", "kind", "words"),
    [
        ({}, "other", GO, "rejected", "Run `ollama pull other`."),
        ({"version": "0.11.4"}, "m", GO, "rejected", "older than 0.13"),
        ({"trained": 8192}, "m", Prompt("word " * 6000), "context", "the 8,192 tokens that Ollama gives m"),
    ],
)
def test_what_cannot_work_fails_with_the_next_step(ollama, machine, name, prompt, kind, words):
    vars(ollama).update(machine)
    with pytest.raises(ModelFailure, match=re.escape(words)) as raised:
        complete(ollama, "ollama", prompt, name=name)
    assert (raised.value.kind, ollama.chats) == (kind, [])


@pytest.mark.parametrize("output", [10, 2000], ids=["the prompt overflows", "the reply overflows"])
def test_a_run_that_outgrows_the_window_keeps_its_task(project, ollama, output):
    for number in range(20):
        project.write(f"{number}", f"note {number}\n" + "words " * 500)

    def reply(body):
        found = re.search(r"note (\d+)", body["messages"][-1]["content"])
        step = int(found[1]) + 1 if found else 0
        return reads(str(step)) if step < 20 else {"content": "Done."}

    vars(ollama).update(trained=10_000, output=output, reply=reply)
    project.environ |= ollama.environ
    assert project.json("ask", "scout", "The task.", "--model", "ollama:m")["output"] == "Done."
    assert {chat["messages"][1]["content"] for chat in ollama.chats} == {"The task."}
    assert project.events(type="context_cut")
