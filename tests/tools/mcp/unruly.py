"""A stdio MCP server that misbehaves as `plan.json` in its folder says, and notes what it is sent."""

import json
import os
import signal
import sys
from pathlib import Path

PLAN = json.loads(Path("plan.json").read_text())


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def misbehave(how):
    if how == "hang":
        signal.pause()
    if how == "die":
        print(f"out of luck {os.environ.get('SHOP_KEY', '')}", file=sys.stderr, flush=True)
        os._exit(3)
    while how == "long line":
        sys.stdout.write("x" * 65536)
    while how == "garbage":
        print("Starting up")
    while how == "chatter":
        send(method="notifications/tools/list_changed")


def ask_client():
    text = {"role": "user", "content": {"type": "text", "text": "Hello"}}
    send(id="a", method="sampling/createMessage", params={"messages": [text], "maxTokens": 9})
    form = {"type": "object", "properties": {}}
    send(id="b", method="elicitation/create", params={"message": "Name?", "requestedSchema": form})
    return " ".join(sorted(json.loads(input())["error"]["message"] for _ in range(2)))


def answer(method, params):
    if method == "initialize":
        misbehave(PLAN.get("start"))
        identity = {"name": "unruly", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": identity}
    if method == "tools/list":
        schemas = PLAN.get("tools", {"act": {"type": "object"}})
        tools = [{"name": name, "inputSchema": schema} for name, schema in schemas.items()]
        return {"tools": tools} | ({"nextCursor": "more"} if PLAN.get("endless") else {})
    if method == "tools/call" and (how := params["arguments"].get("how")) != "refuse":
        note(f"call {params['name']}")
        misbehave(how)
        return {"content": [{"type": "text", "text": ask_client() if how == "ask" else "Done."}]}
    return None


def note(line):
    with open("seen", "a") as file:
        print(line, file=file)


note("start")
for request in map(json.loads, sys.stdin):
    if "id" in request and (result := answer(request["method"], request.get("params"))):
        send(id=request["id"], result=result)
    elif "id" in request:
        send(id=request["id"], error={"code": -32601, "message": "No such thing"})
