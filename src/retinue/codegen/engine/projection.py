"""The classes that generators are written with."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, Self, TypeAlias, TypeVar

from msgspec import Struct

from retinue.codegen.document.issues import Issue
from retinue.codegen.document.model.groups import Api, Tag
from retinue.codegen.document.model.items import Model, Operation
from retinue.codegen.document.model.schemas import Object, PlainProperties
from retinue.codegen.engine.manifest import GeneratorInfo, Library
from retinue.codegen.limits import TOKEN_CHARACTERS

if TYPE_CHECKING:
    from retinue.codegen.engine.generation import BuildQueue

Snippet: TypeAlias = str
"""A fragment of code."""
Subject = TypeVar("Subject", Model, Operation, Tag, Api)
AnySubject: TypeAlias = Model | Operation | Tag | Api
Imports: TypeAlias = Mapping[str, set[str]]
"""Imported names by module. A module is a library, or the export path of a generated file."""

# These characters delimit marks. No language lets a document's text put them into code.
MARK_START, MARK_TEXT, MARK_END = "\x01", "\x02", "\x03"
_MARK_NUMBER = re.compile(f"(?<={MARK_START})[0-9]+")


class NotSupported(Exception):
    """Raised with the reason by a generator that cannot serve an item."""


class Language(Protocol):
    """How a target language lays definitions out in files."""

    @property
    def separator(self) -> str:
        """The text between two definitions."""
        ...

    def header(self, path: str, imports: Imports, first: Snippet) -> str:
        """Return the text of a file that comes before its `first` definition."""
        ...

    def index(self, folder: str, exports: Mapping[str, Sequence[str]]) -> dict[str, str]:
        """Return the files that make a folder a package, given the identifiers that each file defines."""
        ...


class ClientGuide(Struct, frozen=True):
    """How to use one generator's client, in Markdown."""

    generator: str
    sections: dict[str, str]
    """Its guide, by heading. The first section creates the client."""
    examples: dict[Operation, str]


class Projection(Generic[Subject]):
    """A named definition in a file. It is built once for its identifier and export path."""

    generator: ClassVar[GeneratorInfo]
    language: ClassVar[Language]

    def __init__(self, generation: "BuildQueue", subject: Subject) -> None:
        self.document = generation.document
        self.subject: Subject = subject
        self.imports: set[tuple[str, str]] = set()
        self.peers: set[tuple[str, str]] = set()
        self.required: set[tuple[str, str]] = set()
        self.members: list[tuple[str, str]] = []
        self.files: dict[str, str] = {}
        self.exports: set[tuple[str, str]] = set()
        self.issues: list[Issue] = []
        self.marks: list[str] | None = [] if generation.settings.maps else None
        self._generation = generation

    @staticmethod
    def identifier(subject: Subject) -> str:
        """Return the definition's name. It must be a pure function of the subject."""
        raise NotSupported("The projection has no `identifier`.")

    @staticmethod
    def export_path(subject: Subject) -> str:
        """Return the path of the definition's file. It must be a pure function of the subject."""
        raise NotSupported("The projection has no `export_path`.")

    def render(self, subject: Subject) -> Snippet:
        """Return the definition's code."""
        raise NotSupported("The projection has no `render`.")

    @staticmethod
    def imported_as(identifier: str) -> str:
        """Return the text with which another file imports the definition."""
        return identifier

    @property
    def enrichment(self) -> Any:
        """The user's settings for this subject and variant, as the generator's type for them, or None."""
        return self._generation.enrichments.get(self.generator.name, self.subject)

    @property
    def options(self) -> Any:
        """The user's settings for the whole generator, as its type for them."""
        return self.options_of(self.generator.name)

    @property
    def user_agent(self) -> str:
        """A client's `User-Agent`: the package's name and version, or else the document's."""
        package = self._generation.settings.package
        name = package.name if package else self.document.title.lower()
        version = package.version if package else self.document.version
        return "/".join(filter(None, [_token(name) or "api-client", _token(version)]))

    def options_of(self, generator: str) -> Any:
        """Return the options of a peer generator, given its name."""
        options = self._generation.enrichments.options
        if generator not in options:
            raise ValueError(f"The options of `{generator}` are needed. Add that generator to `peers`.")
        return options[generator]

    def client_guides(self, imports: Mapping[str, str]) -> list[ClientGuide]:
        """Return how to use each client that is being generated. Only what `on_api` inserts may ask.

        `imports` has the name by which a client is imported, by generator, where that is not the package's.
        """
        return self._generation.client_guides(imports)

    def insert(self, projection: "type[Projection[Any]]", subject: AnySubject) -> str:
        """Have a peer's definition built and imported here, and return its identifier."""
        key = self._generation.request(projection, subject)
        self.peers.add(key)
        return key[1]

    def require(self, projection: "type[Projection[Any]]", subject: AnySubject) -> str:
        """Have a definition built without importing it, and return its identifier."""
        key = self._generation.request(projection, subject)
        self.required.add(key)
        return key[1]

    def embed(self, member: "type[Member]", operation: Operation) -> Snippet:
        """Return a member's code. Its imports become this definition's."""
        key = self._generation.request(member, operation)
        code, part = self._generation.build(key), self._generation.projections[key]
        self._adopt(part)
        self.members.append(key)
        self.issues += part.issues
        if self.marks is not None:
            first = len(self.marks)
            self.marks += part.marks or ()
            code = _MARK_NUMBER.sub(lambda number: str(int(number[0]) + first), code)
        return self.mark(operation.at, code)

    def register(self, module: str, name: str, *, source: str | None = None) -> None:
        """Import a name. If `source` is given, add the module to the output as a file with that text."""
        self.imports.add((module, name))
        if source is not None:
            self.files[module] = source

    def publish(self, path: str, source: str, *names: str) -> None:
        """Add a file with the text `source` to the output, and its `names` to its folder's index."""
        self.files[path] = source
        self.export(path, *names)

    def export(self, path: str, *names: str) -> None:
        """Add further names that a file defines to its folder's index."""
        self.exports.update((path, name) for name in names)

    def properties(self, schema: Object, render: Callable[[Self, Object], Snippet]) -> Snippet:
        """Return `render(self, schema)`, computed once for all objects with the same plain properties."""
        if schema.base or type(schema.properties) is not PlainProperties:
            return render(self, schema)
        key = (type(self), render, id(schema.properties), schema.required)
        repeats = self._generation.repeats
        if key not in repeats:
            blank = type(self)(self._generation, self.subject)
            repeats[key] = render(blank, schema), blank
        code, needs = repeats[key]
        self._adopt(needs)
        return code

    def warn(self, at: str, message: str) -> None:
        self.issues.append(Issue("warning", at, message))

    def mark(self, at: str, code: Snippet) -> Snippet:
        """Return the code with a mark of the location that it came from, if maps are being made."""
        if self.marks is None:
            return code
        self.marks.append(at)
        return f"{MARK_START}{len(self.marks) - 1}{MARK_TEXT}{code}{MARK_END}"

    def _adopt(self, part: "Projection[Any]") -> None:
        self.imports |= part.imports
        self.peers |= part.peers
        self.required |= part.required
        self.files |= part.files
        self.exports |= part.exports


def _token(text: str) -> str:
    """Return the ASCII words of a text as one token of an HTTP header."""
    return "-".join(re.findall(r"[A-Za-z0-9._+]+", text))[:TOKEN_CHARACTERS]


class Member(Projection[Operation]):
    """One operation's part of a larger definition, such as a method. It fails alone, and has no file."""

    @classmethod
    def export_path(cls, subject: Operation) -> str:
        return f"{cls.__module__}.{cls.__qualname__}.{subject.tag.pascal}"


Insert: TypeAlias = Callable[[type[Projection[Any]], AnySubject], object]


class Generator(Struct, frozen=True, kw_only=True):
    """A generator's callbacks, which insert projections for each model and operation, and its settings."""

    info: GeneratorInfo
    language: Language
    folders: tuple[str, ...]
    """The output folders, each of which gets an index."""
    optional_folders: tuple[str, ...] = ()
    """Further folders, which get an index only if they hold a file."""
    support: tuple[str, ...] = ()
    """Run-time files and folders at the top of the output that go where its folders go, whoever adds them."""
    on_model: Callable[[Insert, Model], object] | None = None
    on_operation: Callable[[Insert, Operation, Mapping[str, Model]], object] | None = None
    on_api: Callable[[Insert, Api], object] | None = None
    """The callback that runs last, with the operations that succeeded."""
    on_readme: Callable[[Projection[Api], str], dict[str, str]] | None = None
    """The callback for a package's README. Given the import name, it returns Markdown by heading."""
    on_examples: Callable[[Projection[Api]], dict[Operation, str]] | None = None
    """The callback for a reference. It returns a block of code for each operation, to follow the README's."""
    libraries: tuple[Library, ...] = ()
    """What the generator's code needs, besides the libraries that its language knows."""
    peers: tuple["Generator", ...] = ()
    """The generators whose projections this one inserts. Their settings apply, and they get indexes."""
    options: type | None = None
    """The type that the generator's options must convert to. Each of its fields has a default."""
    model_enrichment: type | None = None
    """The type that a model's enrichments must convert to."""
    operation_enrichment: type | None = None

    @classmethod
    def of_schemas(cls, projection: type[Projection[Model]], *folders: str, enrichment: type) -> "Generator":
        """Return a generator that makes one definition for each model, including those of operations."""
        return cls(
            info=projection.generator,
            language=projection.language,
            folders=folders,
            on_model=lambda insert, model: insert(projection, model),
            on_operation=lambda insert, operation, models: [
                insert(projection, models[key]) for key in operation.models
            ],
            model_enrichment=enrichment,
        )
