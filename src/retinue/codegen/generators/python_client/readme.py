"""The examples of a package's README. They run one after another, and share the first one's client."""

from typing import Any

from retinue.codegen.authoring import (
    Api,
    Operation,
    Projection,
    Schema,
    Scheme,
    Slot,
    Snippet,
    listed,
    quoted,
)
from retinue.codegen.generators.python_client.clients import group_name
from retinue.codegen.generators.python_client.methods import (
    SyncMethod,
    iterator_name,
    parameter_names,
    variable_names,
)
from retinue.codegen.generators.python_http.signatures import scheme_key
from retinue.codegen.generators.readme import (
    UPLOADED_FILE,
    Example,
    environment_variable,
    every_example,
    example_address,
    examples_of,
    fenced,
    retries_text,
    value_code,
)
from retinue.codegen.lang.python import INDENT, literal


class Readme:
    def __init__(self, projection: Projection[Api], package: str) -> None:
        self._document, self._api = projection.document, projection.subject
        self._package = package or "."  # as from a folder beside the client's
        self._examples = examples_of(self._document, self._api, _scalar)

    def sections(self) -> dict[str, str]:
        examples, sections = self._examples, {"Calling the API": self._calls()}
        if first := examples.first:
            sections |= {"Async": self._async(first), "Errors": self._errors(first)}
        if pages := examples.pages:
            code = self._pages(pages)
            sections["Pages"] = (
                f"A method that ends in `_all` fetches each page as the loop reaches it:\n\n{code}"
            )
        if stream := examples.stream:
            code = self._stream(stream)
            sections["Streams"] = (
                f"Items arrive as they are sent. Leaving the loop ends the request:\n\n{code}"
            )
        if upload := examples.upload:
            code = self._code(self._call(upload))
            sections["Uploads"] = f"A file is a `Path`, an open file or bytes:\n\n{code}"
        if download := examples.download:
            call = self._call(download, f'download({_method(download)}, "download.bin")')
            code = self._code(call, names=("download",))
            sections["Downloads"] = (
                f"The method gives bytes. To write them to a file as they arrive:\n\n{code}"
            )
        if any(one.webhook for one in self._api.operations):
            sections["Webhooks"] = self._webhooks()
        if examples.first:
            options = "`Client` and every method take `max_retries`, and `timeout` in seconds."
            sections["Retries"] = f"{retries_text(self._document, self._api)}\n{options}"
        return sections

    def examples(self) -> dict[Operation, str]:
        calls = every_example(self._document, self._api, _scalar)
        return {example.operation: self._example(example, form) for example, form in calls}

    def _example(self, example: Example, form: str) -> str:
        if form == "pages":
            return self._pages(example)
        if form == "stream":
            return self._stream(example)
        call = self._code(f"{'result = ' if self._has_result(example) else ''}{self._call(example)}")
        return f"{call}\n\n{self._stream(example)}" if form == "switch" else call

    def _pages(self, example: Example) -> str:
        operation = example.operation
        method = f"client.{group_name(operation.tag)}.{iterator_name(self._document, operation)}"
        return self._code(f"for item in {self._call(example, method)}:", f"{INDENT}print(item)")

    def _stream(self, example: Example) -> str:
        switch = ["stream=True"] if self._document.call(example.operation).switch else []
        return self._code(f"for event in {self._call(example, '', *switch)}:", f"{INDENT}print(event)")

    def _has_result(self, example: Example) -> bool:
        return any(one.payloads for one in self._document.wire(example.operation).replies if one.success)

    def _calls(self) -> str:
        examples, lines = self._examples, [f"client = {self._client('Client')}"]
        for name, example in (("result", examples.first), ("reply", examples.with_body)):
            if example:
                call = self._call(example)
                lines += ["", f"{name} = {call}\nprint({name})" if self._has_result(example) else call]
        text = self._code(*lines, names=("Client",))
        if any(
            one and isinstance(one.body, dict) and one.body for one in (examples.first, examples.with_body)
        ):
            text += (
                "\n\nAn object is a plain dict with the API's own keys, or a model from"
                f" `{self._package}.models`.\nTo annotate a dict, use its type from `{self._package}.dicts`."
            )
        return text

    def _async(self, example: Example) -> str:
        body = f"async with {self._client('AsyncClient')} as client:\n{INDENT}"
        body += f"await {self._call(example)}".replace("\n", f"\n{INDENT}")
        function = f"async def main() -> None:\n{body}".replace("\n", f"\n{INDENT}")
        return self._code("", function, "", "", "asyncio.run(main())", names=("AsyncClient",))

    def _errors(self, example: Example) -> str:
        error = "GraphQLError" if self._document.is_graphql else "ApiError"
        call = f"try:\n{self._call(example)}".replace("\n", f"\n{INDENT}")
        code = self._code(
            call, f"except {error} as error:", f"{INDENT}print(error.status, error)", names=(error,)
        )
        return f"A call that the server refuses raises `{error}`, with the server's own message:\n\n{code}"

    def _webhooks(self) -> str:
        code = self._code(
            "",
            "def on_webhook(body: bytes, headers: dict[str, str]) -> None:",
            f'{INDENT}event = parse_webhook(body, headers, os.environ["WEBHOOK_SECRET"])',
            f"{INDENT}print(event)",
            names=("parse_webhook",),
        )
        return (
            f"Give the body as it arrived. Its signature is checked as Standard Webhooks describes:\n\n{code}"
        )

    def _client(self, name: str) -> Snippet:
        address = example_address(self._document)
        arguments = [quoted(address)] if address else []
        if credentials := {scheme_key(one): _credential(one) for one in self._examples.schemes}:
            arguments.append(f"credentials={_value(credentials)}")
        return listed(f"{name}(", arguments, ")", INDENT)

    def _call(self, example: Example, method: str = "", *more: Snippet) -> Snippet:
        operation, wire = example.operation, self._document.wire(example.operation)
        if operation.graphql:
            names = variable_names(wire)
            arguments = [f"{names[name]}={_value(value)}" for name, value in (example.body or {}).items()]
        else:
            values = {id(slot): _value(value) for slot, value in example.parameters}
            in_path = dict.fromkeys(id(part) for part in wire.path if isinstance(part, Slot))
            arguments = [*map(values.pop, in_path), *([_value(example.body)] if example.payload else [])]
            named = zip(wire.parameters, parameter_names(self._document, operation), strict=True)
            arguments += [f"{name}={values[id(slot)]}" for slot, name in named if id(slot) in values]
        opening = f"{method or _method(example)}("
        return listed(opening, [*arguments, *more], ")", INDENT) if arguments or more else f"{opening})"

    def _code(self, *lines: Snippet, names: tuple[str, ...] = ()) -> str:
        """Return a block that imports `names` from the client, and what it uses of the standard library."""
        code = "\n".join(lines)
        uses = {
            "asyncio.run(": "import asyncio",
            "os.environ[": "import os",
            _FILE: "from pathlib import Path",
        }
        standard = "\n".join(line for text, line in uses.items() if text in code)
        own = f"from {self._package}.client import {', '.join(names)}" if names else ""
        return fenced("python", "\n\n".join(filter(None, [standard, own, code])))


_FILE = f"Path({quoted(UPLOADED_FILE)})"


def _method(example: Example) -> Snippet:
    return f"client.{group_name(example.operation.tag)}.{SyncMethod.identifier(example.operation)}"


def _credential(scheme: Scheme) -> Any:
    def secret(suffix: str = "") -> Snippet:
        return f"os.environ[{quoted(environment_variable(scheme.name, suffix))}]"

    if scheme.token_url:
        return {name: secret(name) for name in ("client_id", "client_secret")}
    return f"({secret('username')}, {secret('password')})" if scheme.kind == "basic" else secret()


def _scalar(schema: Schema, value: Any) -> Snippet:
    return _FILE if isinstance(value, bytes) else literal(value)


def _value(value: Any) -> Snippet:
    return value_code(value, quoted, INDENT)
