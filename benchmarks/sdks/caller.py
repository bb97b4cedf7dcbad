"""`caller.py CLIENT URL CALLS` prints what chatting costs this process, as JSON."""

import json
import sys
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]


def official(url: str) -> Callable[..., Any]:
    create = import_module("openai").OpenAI(base_url=url, api_key="key").chat.completions.create
    return lambda **more: create(model="small", messages=MESSAGES, **more)


def generated(url: str) -> Callable[..., Any]:
    client = import_module("gen.client").Client(url, credentials={"api_key_auth": "key"})
    create = client.chat.create_chat_completion
    return lambda **more: create({"model": "small", "messages": MESSAGES}, **more)


def main(client: str, url: str, calls: int) -> None:
    started = time.perf_counter()
    chat = {"official": official, "generated": generated}[client](url)
    first = chat().choices[0].message.content
    figures = {"first": time.perf_counter() - started}

    started = time.process_time()
    answers = {chat().choices[0].message.content for _ in range(calls)}
    figures["call"] = (time.process_time() - started) / calls

    list(chat(stream=True))  # to warm up
    started = time.process_time()
    words = [chunk.choices[0].delta.content for chunk in chat(stream=True)]
    figures["event"] = (time.process_time() - started) / len(words)
    print(json.dumps(figures | {"read": [first, *answers, "".join(filter(None, words))]}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
