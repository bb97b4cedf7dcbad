"""A job's result, with the values that are derived from it, each computed only once."""

from dataclasses import dataclass
from functools import cached_property

import msgspec

from retinue.codegen.engine.manifest import Artifacts, Manifest
from retinue.codegen.runner.execution import Result
from retinue.codegen.runner.jobs import Confinement
from retinue.core.digests import digest

_SPAN_BYTES = 200  # The approximate size of a span, with its pointer.


class StoredManifest(msgspec.Struct, frozen=True):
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
    def manifest_json(self) -> bytes:
        return msgspec.json.encode(StoredManifest(self.artifacts.manifest, self.result.confinement))

    @cached_property
    def manifest_digest(self) -> str:
        return digest(self.manifest_json)

    @cached_property
    def files_as_json(self) -> msgspec.Raw:
        texts = {path: content.decode(errors="replace") for path, content in self.artifacts.files.items()}
        return msgspec.Raw(msgspec.json.encode(texts))


class RecentProducts:
    """An in-memory cache of products, by cache key. The least recently used are evicted first."""

    def __init__(self, max_bytes: int) -> None:
        self._bytes_left = max_bytes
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
        size = sum(map(len, [*artifacts.files.values(), artifacts.snapshot, product.manifest_json]))
        size += _SPAN_BYTES * sum(map(len, artifacts.spans.values()))
        self._products[key] = product, size
        self._bytes_left -= size
        while self._bytes_left < 0:
            self._bytes_left += self._products.pop(next(iter(self._products)))[1]
