"""The examples of a package's README. They run one after another, and share the first one's client."""

from typing import Any

from retinue.codegen.authoring import Api, Operation, Projection, Schema, Scheme, Snippet, quoted
from retinue.codegen.generators.fetch.description import input_keys
from retinue.codegen.generators.fetch.grouped import method_paths
from retinue.codegen.generators.fetch.publishing import free_name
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
from retinue.codegen.generators.typescript import int64_of, is_bigint, may_be_date, uses_dates
from retinue.codegen.generators.typescript_wire import GROUPS, bodies_of
from retinue.codegen.lang.typescript import INDENT, key, literal


class Readme:
    def __init__(self, projection: Projection[Api], package: str) -> None:
        self._document, self._api = projection.document, projection.subject
        self._package = package or "../fetch/index.js"  # as from a folder beside the client's
        self._has_bigints = int64_of(projection) == "bigint"
        self._has_dates = uses_dates(projection)
        self._examples = examples_of(self._document, self._api, self._scalar)
        self._routes = [one for one in self._api.operations if not one.webhook]
        self._paths = method_paths(projection, self._routes)

    def sections(self) -> dict[str, str]:
        examples = self._examples
        sections = {"Calling the API": self._calls()} if self._routes else {}
        if examples.first:
            sections["Errors"] = self._errors(examples.first)
        if examples.pages:
            code = self._loop("item", self._call(examples.pages, lists_all=True))
            sections["Pages"] = (
                f"A method that ends in `All` fetches each page as the loop reaches it:\n\n{code}"
            )
        if examples.stream:
            code = self._loop("event", f"await {self._call(examples.stream, streams=True)}")
            sections["Streams"] = (
                f"Items arrive as they are sent. Leaving the loop ends the request:\n\n{code}"
            )
        if examples.upload:
            code = self._code(f"await {self._call(examples.upload)};")
            sections["Uploads"] = (
                f"A file is a `File` or a `Blob`, such as one from Node's `openAsBlob`:\n\n{code}"
            )
        if examples.download:
            raw = f"const response = await {self._call(examples.download)}.raw();"
            code = self._code(raw, "await response.body?.pipeTo(new WritableStream({ write: console.log }));")
            sections["Downloads"] = f"The method gives a `Blob`. To read the bytes as they arrive:\n\n{code}"
        if any(one.webhook for one in self._api.operations):
            sections["Webhooks"] = self._webhooks()
        if examples.first:
            options = "The client and each call's options take `maxRetries`, and `timeout` in milliseconds."
            sections["Retries"] = f"{retries_text(self._document, self._api)}\n{options}"
        return sections

    def examples(self) -> dict[Operation, str]:
        calls = every_example(self._document, self._api, self._scalar)
        return {example.operation: self._example(example, form) for example, form in calls}

    def _example(self, example: Example, form: str) -> str:
        call = self._code(f"const result = await {self._call(example)};")
        if form == "call":
            return call
        if form == "pages":
            return self._loop("item", self._call(example, lists_all=True))
        stream = self._loop("event", f"await {self._call(example, streams=True)}")
        return stream if form == "stream" else f"{call}\n\n{stream}"

    def _calls(self) -> str:
        examples, create = self._examples, free_name(self._document, "createClient")
        options: dict[str, Any] = {}
        if address := example_address(self._document):
            options["baseUrl"] = quoted(address)
        if examples.schemes:
            options["auth"] = {one.key: _credential(one) for one in examples.schemes}
        lines = [f"const client = {create}({_value(options) if options else ''});"]
        for name, example in (("result", examples.first), ("reply", examples.with_body)):
            if example:
                lines += ["", f"const {name} = await {self._call(example)};", f"console.log({name});"]
        note = (
            "Each operation is also a function of its own, so that a bundle holds only those that you import."
        )
        return f"{self._code(*lines, name=create)}\n\n{note}"

    def _errors(self, example: Example) -> str:
        code = self._code(
            f"try {{\nawait {self._call(example)};".replace("\n", f"\n{INDENT}"),
            "} catch (error) {",
            f"{INDENT}if (!(error instanceof ApiError)) throw error;",
            f"{INDENT}console.log(error.status, error.message);",
            "}",
            name="ApiError",
        )
        return f"A call that fails rejects with an `ApiError`, which has the server's own message:\n\n{code}"

    def _webhooks(self) -> str:
        verify = free_name(self._document, "verifyWebhook")
        code = self._code(
            "export async function onWebhook(request: Request) {",
            f"{INDENT}const body = await request.arrayBuffer();",
            f"{INDENT}const event = await {verify}(body, request.headers, process.env.WEBHOOK_SECRET!);",
            f"{INDENT}console.log(event);",
            "}",
            name=verify,
        )
        return (
            f"Give the body as it arrived. Its signature is checked as Standard Webhooks describes:\n\n{code}"
        )

    def _call(self, example: Example, *, lists_all: bool = False, streams: bool = False) -> Snippet:
        operation = example.operation
        given: dict[str, Any] = dict(example.body or {}) if operation.graphql else {}
        for slot, value in example.parameters:
            given.setdefault(GROUPS[slot.place], {})[slot.name] = value
        if example.payload in bodies_of(self._document.wire(operation), operation) and not operation.graphql:
            given["body"] = example.body
        if streams and (switch := self._document.call(operation).switch):
            group, name = input_keys(operation, switch.parameter)
            given[group] = {**given.get(group, {}), name: literal(switch.value)}
        return f"client.{self._paths[operation, lists_all]}({_value(given) if given else ''})"

    def _loop(self, name: str, items: Snippet) -> str:
        return self._code(f"for await (const {name} of {items}) {{", f"{INDENT}console.log({name});", "}")

    def _code(self, *lines: Snippet, name: str = "") -> str:
        imports = [f"import {{ {name} }} from {quoted(self._package)};", ""] if name else []
        return fenced("ts", *imports, *lines)

    def _scalar(self, schema: Schema, value: Any) -> Snippet:
        if isinstance(value, bytes):
            return f'new File(["Hello"], {quoted(UPLOADED_FILE)})'
        if self._has_dates and may_be_date(self._document, schema):
            return f"new Date({literal(value)})"
        return f"{int(value)}n" if self._has_bigints and is_bigint(self._document, schema) else literal(value)


def _credential(scheme: Scheme) -> Any:
    def secret(suffix: str = "") -> Snippet:
        return f"process.env.{environment_variable(scheme.name, suffix)}!"

    if scheme.token_url:
        return {"clientId": secret("client_id"), "clientSecret": secret("client_secret")}
    return {name: secret(name) for name in ("username", "password")} if scheme.kind == "basic" else secret()


def _value(value: Any) -> Snippet:
    return value_code(value, key, INDENT, " ")
