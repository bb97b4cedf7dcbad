"""The base class and naming rules for the definitions in the package `server`."""

import re
from collections.abc import Iterable
from typing import Any, TypeVar

from retinue.codegen.authoring import (
    Api,
    Array,
    Framing,
    GeneratorInfo,
    Model,
    Name,
    Operation,
    Payload,
    Ref,
    Snippet,
    Tag,
    pascal,
    template,
)
from retinue.codegen.generators.kotlin import (
    KotlinModel,
    KotlinType,
    TypeRenderer,
    catalog_of,
    for_jackson,
    publish_json,
    use,
)
from retinue.codegen.lang.kotlin import KotlinProjection, call, class_name, file_name, literal, prefixed

Subject = TypeVar("Subject", Operation, Tag, Api)

ANNOTATIONS = "org.springframework.web.bind.annotation"
_RUNTIME = {
    f"kotlin/server/{name}": template(__file__, name)
    for name in ("Call.kt", "Exchange.kt", "Sequences.kt", "Styles.kt")
}
_STREAMS = template(__file__, "Streams.kt")
# A media type's word is part of the name of a class, and so of a file.
_WORD_CHARACTERS = 40
# Spelled out, so that the output does not depend on the Python that generates it.
_STATUSES = """
    200:Ok 201:Created 202:Accepted 204:NoContent 205:ResetContent 206:PartialContent 301:MovedPermanently
    302:Found 303:SeeOther 304:NotModified 307:TemporaryRedirect 308:PermanentRedirect 400:BadRequest
    401:Unauthorized 402:PaymentRequired 403:Forbidden 404:NotFound 405:MethodNotAllowed 406:NotAcceptable
    409:Conflict 410:Gone 412:PreconditionFailed 413:ContentTooLarge 415:UnsupportedMediaType
    422:UnprocessableContent 429:TooManyRequests 500:InternalServerError 501:NotImplemented 502:BadGateway
    503:ServiceUnavailable 504:GatewayTimeout 2XX:Success 3XX:Redirection 4XX:ClientError 5XX:ServerError
    default:Default
"""
STATUS_NAMES = dict(pair.split(":") for pair in _STATUSES.split())
# A model with such a name could clash with a class of this package, so it is imported under an alias.
_AMBIGUOUS = re.compile(
    f"(?:Streaming)?(?:{'|'.join(STATUS_NAMES.values())}|Status[0-9X]+)(?:As.*)?|As[A-Z0-9].*"
    "|.*(?:Service|Controller|Reply|Content)|Chunks|ChunksOf|Sequence|Streaming"
    "|Answer|Authenticator|Call|Framing|RequestMapping|RequestMethod|ServletWebRequest"
)


def server_path(tag: Name, role: str) -> str:
    return f"kotlin/server/{file_name(Name(tag.pascal + role))}.kt"


def server_name(name: Name, role: str) -> str:
    return class_name(Name(name.pascal + role))


def media_words(payloads: tuple[Payload, ...]) -> list[str]:
    """Return a distinct word for the media type of each payload, such as `Json` or `Png`."""
    words: list[str] = []
    for payload in payloads:
        subtype = re.sub("[^a-z0-9]+", " ", payload.media_type.lower().partition(";")[0].rpartition("/")[2])
        word = pascal(
            payload.medium if payload.medium in ("form", "multipart") else subtype or payload.medium
        )
        word = (word or pascal(payload.medium))[:_WORD_CHARACTERS]
        words.append(f"{word}_{len(words) + 1}" if word in words else word)
    return words


def framing_of(framing: Framing) -> Snippet:
    """Return the expression for a `Framing` of `Sequences.kt`."""
    if framing.kind == "events":
        return call("Framing.Events", map(literal, framing.json_events))
    if framing.kind == "data":
        return "Framing.Data"
    return call("Framing.Delimited", [literal("\x1e")] if framing.kind == "records" else [])


class _ImportedTypes(TypeRenderer):
    """Renders types outside the package of the models."""

    def __init__(self, projection: "ServerProjection[Any]") -> None:
        super().__init__(projection)
        self._server = projection

    def named(self, model: Model) -> KotlinType:
        return KotlinType(self._server.model(model), "")


class ServerProjection(KotlinProjection[Subject]):
    generator = GeneratorInfo("kotlin-spring")

    def publish_runtime(self) -> None:
        publish_json(self)
        for path, source in _RUNTIME.items():
            self.publish_kotlin(path, for_jackson(self, source))

    def streaming_base(self, operations: Iterable[Operation]) -> Snippet:
        """Return a controller's supertype with its colon, or nothing if no operation may stream."""
        if not any(reply.streamable for one in operations for reply in self.document.wire(one).replies):
            return ""
        self.publish_streams()
        return " : Streaming()"

    def publish_streams(self) -> None:
        self.publish_kotlin("kotlin/server/Streams.kt", _STREAMS)

    def model(self, model: Model, prefix: str = "") -> Snippet:
        """Import a model and return its name. With `prefix`, do the same for its reader."""
        name = prefixed(prefix, self.require(KotlinModel, model))
        path = KotlinModel.export_path(model)
        if _AMBIGUOUS.fullmatch(name):
            self.register(path, f"{name} as Model_{name}")
            return f"Model_{name}"
        self.register(path, name)
        return name

    def type_of(self, payload: Payload) -> Snippet:
        if payload.parts or payload.medium in ("text", "binary"):
            return "String" if payload.medium == "text" else "ByteArray"
        if not payload.model:
            return use(self, "JsonNode")
        name = self.model(payload.model)
        return f"{name}?" if catalog_of(self.document).is_nullable(payload.model.schema) else name

    def item_type(self, payload: Payload) -> Snippet:
        """Return the type of a sequence's items."""
        model = payload.model
        while model and isinstance(model.schema, Ref):
            model = self.document.models[model.schema.target]
        assert model and isinstance(model.schema, Array)
        return _ImportedTypes(self).element(model.schema, model).type

    def reader_of(self, model: Model | None) -> Snippet:
        """Return the expression that reads a model from JSON, or any value if there is no model."""
        if not model:
            return f"{use(self, 'reader')} {{ any }}"
        catalog = catalog_of(self.document)
        code = self.model(model, "" if catalog.is_class(model) else "readerOf")
        return f"{use(self, 'reader')} {{ nullable({code}) }}" if catalog.is_nullable(model.schema) else code
