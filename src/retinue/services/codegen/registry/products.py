"""A job's result, with all that is worked out from it once, however often it is asked for."""

from dataclasses import dataclass
from functools import cached_property

import msgspec

from retinue.codegen.engine.manifest import Artifacts, Manifest
from retinue.codegen.runner.execution import Result
from retinue.codegen.runner.jobs import Confinement
from retinue.core.digests import digest

_SPAN_BYTES = 200  # about, with its pointer


class Kept(msgspec.Struct, frozen=True):
    """The part of a manifest that equal generations share."""

    manifest: Manifest
    confinement: Confinement | None


@dataclass(frozen=True)
class Product:
    result: Result

    @property
    def artifacts(self) -> Artifacts:
        return self.result.artifacts

    @cached_property
    def kept(self) -> bytes:
        return msgspec.json.encode(Kept(self.artifacts.manifest, self.result.confinement))

    @cached_property
    def kept_digest(self) -> str:
        return digest(self.kept)

    @cached_property
    def files_as_json(self) -> msgspec.Raw:
        texts = {path: content.decode(errors="replace") for path, content in self.artifacts.files.items()}
        return msgspec.Raw(msgspec.json.encode(texts))


class RecentProducts:
    """In memory, by their key in the cache. Those that were used longest ago make room."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._products: dict[str, tuple[Product, int]] = {}

    def get(self, key: str) -> Product | None:
        if key not in self._products:
            return None
        self._products[key] = self._products.pop(key)
        return self._products[key][0]

    def add(self, key: str, product: Product) -> None:
        if key in self._products:
            return
        artifacts = product.artifacts
        size = sum(map(len, [*artifacts.files.values(), artifacts.snapshot, product.kept]))
        size += _SPAN_BYTES * sum(map(len, artifacts.spans.values()))
        self._products[key] = product, size
        self._room -= size
        while self._room < 0:
            self._room += self._products.pop(next(iter(self._products)))[1]
