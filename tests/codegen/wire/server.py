"""Serves the generated FastAPI routers of the named packages. `/received` tells what their methods got."""

import importlib
import socket
import sys

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

app, received = FastAPI(), []


def plain(value):
    if isinstance(value, BaseModel):
        names = {name: field.alias or name for name, field in type(value).model_fields.items()}
        return {names.get(name, name): plain(part) for name, part in value if name in value.model_fields_set}
    if isinstance(value, dict):
        return {name: plain(part) for name, part in value.items()}
    if isinstance(content := getattr(value, "content", value), bytes):
        return {"bytes": list(content)}
    return list(map(plain, value)) if isinstance(value, list | tuple) else value


class Service:
    def __getattr__(self, name):
        async def method(caller=None, **arguments):
            given = {key: plain(value) for key, value in arguments.items() if value is not None}
            received.append({"id": name, "arguments": given, "credentials": caller or {}})
            return arguments["body"] if name.startswith("echo") else None

        return method


@app.get("/received")
def take():
    taken, received[:] = list(received), []
    return taken


if __name__ == "__main__":
    sys.path.insert(0, "")
    for package in sys.argv[1:]:
        create = importlib.import_module(f"{package}.server").create_router
        check = {"authorize": lambda attempt: dict(attempt.credentials)} if "security" in package else {}
        app.include_router(create(all=Service(), **check), prefix=f"/{package}")
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
