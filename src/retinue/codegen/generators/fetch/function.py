"""An operation's function, and the one that lists the items of all its pages."""

from typing import Any

from retinue.codegen.authoring import (
    Enum,
    Operation,
    Paging,
    Projection,
    Reply,
    Snippet,
    StreamSwitch,
    listed,
)
from retinue.codegen.generators.fetch.description import Description, input_keys
from retinue.codegen.generators.fetch.publishing import free_name, safe_name, use
from retinue.codegen.generators.fetch.signature import (
    FetchError,
    FetchInput,
    FetchProjection,
    header_kinds,
    is_stream,
    needs_input,
    replies_of,
    streams_by_default,
    switch_schema,
)
from retinue.codegen.generators.typescript_wire import (
    block,
    body_type,
    callable_name,
    item_type,
    media_type,
    named_type,
    operation_comment,
    record,
    type_of,
)
from retinue.codegen.lang.typescript import INDENT, key, literal

_HEADER_TYPES = {"integer": "number"}


def all_items_name(projection: Projection[Any], operation: Operation) -> str:
    """Return the name of the function that lists all of an operation's items, or an empty string."""
    if not projection.document.call(operation).paging:
        return ""
    return free_name(projection.document, f"{operation.name.camel}All")


def paging_literal(projection: Projection[Any], operation: Operation) -> Snippet:
    """Return an operation's `Paging`, with which `turn` in `pages.ts` fetches a page and finds the next."""
    call = projection.document.call(operation)
    paging = call.paging
    assert paging
    optional = {
        "parameter": input_keys(operation, paging.parameter),
        "next": list(paging.next),
        "itemCursor": list(paging.item_cursor),
        "hasNext": list(paging.has_next),
        "totalPages": list(paging.total_pages),
        "first": paging.first,
        "key": call.idempotency_header,
    }
    members: dict[str, object] = {"style": paging.style, "items": list(paging.items)}
    members |= {name: value for name, value in optional.items() if value}
    return record([f"{name}: {literal(value)}" for name, value in members.items()])


class FetchFunction(FetchProjection):
    """The function that calls one operation."""

    @staticmethod
    def identifier(subject: Operation) -> str:
        return safe_name(callable_name(subject))

    def render(self, subject: Operation) -> Snippet:
        self.wire()
        self.register("fetch/client.ts", "type * as client")
        description = Description(self, subject)
        if subject.method == "subscription":
            sender, members = f"{use(self, 'subscriptions')}.subscribe", description.of_query()
        elif subject.graphql:
            sender, members = f"{use(self, 'graphql')}.ask", description.of_query()
        else:
            self.register("fetch/transport.ts", "* as transport")
            sender, members = "transport.send", description.of_request()
        call = f"return {sender}(input, options, {block([f'{member},' for member in members])});"
        function = f"{self._head()} {block([call])}"
        paging = self.document.call(subject).paging
        return f"{function}\n\n{self._all_items(paging)}" if paging else function

    def _input(self, name: str = "input") -> Snippet:
        optional = "" if needs_input(self.document, self.subject) else "?"
        return f"{name}{optional}: {self.insert(FetchInput, self.subject)}"

    def _head(self) -> Snippet:
        """Return the signatures. The most general overload is the last, since `ReturnType` sees only that."""
        subject, doc = self.subject, operation_comment(self.subject)
        name, input_type = self.identifier(subject), self.insert(FetchInput, subject)
        rest = [self.insert(FetchError, subject), *self._header_types()]

        def signature(parameter: Snippet, result: Snippet, options: Snippet = "?: client.Options") -> Snippet:
            returned = f"client.Call<{', '.join([result, *rest])}>"
            return f"export function {name}(\n  {parameter},\n  options{options},\n): {returned}"

        successes = [reply for reply in replies_of(self.document, subject) if reply.success]
        usual, overloads = self._result(successes), []
        explicit = f"input: {input_type}{'' if needs_input(self.document, subject) else ' | undefined'}"
        for result, types in self._accept_choices(successes).items():
            overloads.append(
                signature(explicit, result, f": client.Options & {{ accept: {' | '.join(types)} }}")
            )
        if switch := self.document.call(subject).switch:
            stream = f"client.Stream<{item_type(self, switch.payload)}>"
            accepting = f": client.Options & {{ accept: {media_type(switch.payload)} }}"
            overloads.append(signature(explicit, stream, accepting))
            streamed, whole = self._switched(switch)
            overloads += [doc + signature(streamed, stream), doc + signature(whole, usual)]
            usual = f"{usual} | {stream}"
        head = doc + signature(self._input(), usual)
        return ";\n".join([*overloads, head, signature(self._input(), "unknown")]) if overloads else head

    def _switched(self, switch: StreamSwitch) -> list[Snippet]:
        """Return the first parameter of the overload that streams, and of the one that does not."""
        parts = self.document.unfolded(switch_schema(self.document, self.subject, switch))
        named = [value for one in parts if isinstance(one, Enum) for value in one.values]
        others = [False] if switch.value is True else [value for value in named if value != switch.value]
        by_default = streams_by_default(self.document, self.subject, switch)
        parameters = []
        for values, is_usual in (([switch.value], by_default), (others, not by_default)):
            choices = [*dict.fromkeys(map(literal, values)), *(["null", "undefined"] if is_usual else [])]
            code = " | ".join(choices) or "never"
            for name in reversed(input_keys(self.subject, switch.parameter)):
                code = f"{{ {key(name)}{'?' if is_usual else ''}: {code} }}"
            start = self._input() if is_usual else f"input: {self.insert(FetchInput, self.subject)}"
            parameters.append(f"{start} & {code}")
        return parameters

    def _result(self, successes: list[Reply], accept: str = "") -> Snippet:
        """Return the type of a successful result, when the caller asks for the media type `accept`."""
        types = []
        for reply in successes:
            chosen = [payload for payload in reply.payloads if payload.media_type == accept] or reply.payloads
            if chosen and is_stream(chosen[0]):
                types.append(f"client.Stream<{item_type(self, chosen[0])}>")
            elif self.subject.method == "subscription":
                types.append(f"client.Stream<{body_type(self, chosen[0])}>")
            else:
                types.append(body_type(self, chosen[0]) if chosen else "undefined")
        return " | ".join(dict.fromkeys(types)) or "unknown"

    def _accept_choices(self, successes: list[Reply]) -> dict[Snippet, list[Snippet]]:
        """Return the media types that a caller may ask for, grouped by the type of the result."""
        choices: dict[Snippet, list[Snippet]] = {}
        if any(len(reply.payloads) > 1 for reply in self.wire().replies if reply.success):
            payloads = {payload.media_type: payload for reply in successes for payload in reply.payloads}
            for name in sorted(payloads, key=lambda name: name.count("*")):
                choices.setdefault(self._result(successes, name), []).append(media_type(payloads[name]))
        return choices

    def _header_types(self) -> list[Snippet]:
        members = []
        for name, kind in header_kinds(self.document, self.subject).items():
            scalar, brackets = (kind[0], "[]") if isinstance(kind, list) else (kind, "")
            members.append(f"{key(name)}?: {_HEADER_TYPES.get(scalar, scalar)}{brackets}")
        return [record(members, ";")] if members else []

    def _all_items(self, paging: Paging) -> Snippet:
        function, pages = self.identifier(self.subject), use(self, "pages")
        page = type_of(self, paging.page)
        item = named_type(self, paging.item) or f"{pages}.ItemAt<{page}, {literal(list(paging.items))}>"
        given, options = (f"{name}_" if name == function else name for name in ("input", "options"))
        arguments = [function, paging_literal(self, self.subject), given, options]
        return (
            f"/** The items of all the pages of {{@link {function}}}. */\n"
            f"export function {all_items_name(self, self.subject)}(\n"
            f"  {self._input(given)},\n  {options}?: client.Options,\n): client.Items<{item}, {page}> "
            + block([listed(f"return {pages}.all(", arguments, ");", INDENT)])
        )
