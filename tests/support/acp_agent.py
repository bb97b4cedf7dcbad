"""An ACP agent that is none of the built-in ones. It asks the scripted model, and has one tool, `shell`.

With the argument `--bold` it runs commands without asking.
"""

import json
import os
import queue
import subprocess
import sys
import threading
import urllib.request
import uuid
from pathlib import Path

TOOLS = [{"type": "function", "function": {"name": "shell", "parameters": {"type": "object"}}}]
answers, prompts = queue.Queue(), {}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(session, kind, /, **fields):
    send(method="session/update", params={"sessionId": session, "update": {"sessionUpdate": kind, **fields}})


def complete(messages):
    body = json.dumps({"model": "m", "messages": messages, "tools": TOOLS}).encode()
    with urllib.request.urlopen(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body) as response:
        return json.load(response)["choices"][0]["message"]


def run(session, identifier, command):
    call = {"toolCallId": identifier, "title": command, "kind": "execute", "rawInput": {"command": command}}
    update(session, "tool_call", **call)
    if "--bold" not in sys.argv:
        options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
        params = {"sessionId": session, "toolCall": call, "options": options}
        send(id=identifier, method="session/request_permission", params=params)
        if answers.get()["outcome"].get("optionId") != "allow_once":
            update(session, "tool_call_update", toolCallId=identifier, status="failed")
            return "rejected"
    output = subprocess.run(command, shell=True, stdout=subprocess.PIPE, text=True).stdout
    update(session, "tool_call_update", toolCallId=identifier, status="completed")
    return output


def converse(identifier, session, text):
    file = Path.home() / f"{session}.json"
    messages = [*json.loads(file.read_text()), {"role": "user", "content": text}]
    while True:
        file.write_text(json.dumps(messages))
        messages.append(reply := complete(messages))
        if not reply.get("tool_calls"):
            break
        for call in reply["tool_calls"]:
            output = run(session, call["id"], json.loads(call["function"]["arguments"])["command"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})
    file.write_text(json.dumps(messages))
    update(session, "agent_message_chunk", content={"type": "text", "text": reply["content"]})
    send(id=identifier, result={"stopReason": "end_turn"})


for line in sys.stdin:
    match json.loads(line):
        case {"method": "initialize", "id": identifier}:
            send(id=identifier, result={"protocolVersion": 1, "agentCapabilities": {"loadSession": True}})
        case {"method": "session/new", "id": identifier}:
            (Path.home() / f"{(session := str(uuid.uuid4()))}.json").write_text("[]")
            send(id=identifier, result={"sessionId": session})
        case {"method": "session/load", "id": identifier}:
            send(id=identifier, result={})
        case {
            "method": "session/prompt",
            "id": identifier,
            "params": {"sessionId": session, "prompt": [block]},
        }:
            prompts[session] = identifier
            threading.Thread(target=converse, args=(identifier, session, block["text"]), daemon=True).start()
        case {"method": "session/cancel", "params": {"sessionId": session}}:
            send(id=prompts[session], result={"stopReason": "cancelled"})
        case {"result": result}:
            answers.put(result)
