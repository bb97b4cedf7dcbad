"""`caller.py CLIENT URL CALLS` prints what chatting costs this process, as JSON."""

import json
import sys
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]


Chat = tuple[Callable[[], str], Callable[[], list[str | None]]]
"""Functions that return an answer's text, and the pieces of a streamed one."""


def typed(create: Callable[..., Any]) -> Chat:
    return (
        lambda: create().choices[0].message.content,
        lambda: [chunk.choices[0].delta.content for chunk in create(stream=True)],
    )


def official(url: str) -> Chat:
    create = import_module("openai").OpenAI(base_url=url, api_key="key").chat.completions.create
    return typed(lambda **more: create(model="small", messages=MESSAGES, **more))


def generated(url: str) -> Chat:
    create = (
        import_module("gen.client")
        .Client(url, credentials={"api_key_auth": "key"})
        .chat.create_chat_completion
    )
    return typed(lambda **more: create({"model": "small", "messages": MESSAGES}, **more))


def untyped(url: str) -> Chat:
    """The HTTP library that both use, with no models."""
    http = import_module("httpx2").Client(base_url=url, headers={"Authorization": "Bearer key"})
    path, body = "/chat/completions", {"model": "small", "messages": MESSAGES}

    def pieces() -> list[str | None]:
        with http.stream("POST", path, json=body | {"stream": True}) as response:
            events = (json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: {"))
            return [event["choices"][0]["delta"].get("content") for event in events]

    return lambda: http.post(path, json=body).json()["choices"][0]["message"]["content"], pieces


def main(client: str, url: str, calls: int) -> None:
    started = time.perf_counter()
    answer, pieces = {"official": official, "generated": generated, "untyped": untyped}[client](url)
    first = answer()
    figures = {"first": time.perf_counter() - started}

    started = time.process_time()
    answers = {answer() for _ in range(calls)}
    figures["call"] = (time.process_time() - started) / calls

    pieces()  # to warm up
    started = time.process_time()
    words = pieces()
    figures["event"] = (time.process_time() - started) / len(words)
    print(json.dumps(figures | {"read": [first, *answers, "".join(filter(None, words))]}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
