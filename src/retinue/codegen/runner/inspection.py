"""Inside the worker: what generators say of themselves, since only a worker may import them."""

from collections.abc import Callable
from typing import Any

from msgspec import json

from retinue.codegen.engine.failures import failure
from retinue.codegen.engine.manifest import Artifacts, Manifest
from retinue.codegen.engine.projection import Generator
from retinue.codegen.runner.jobs import Inspect, Listing


def inspect(task: Inspect, load: Callable[[str], Generator]) -> Artifacts:
    return Artifacts({"": json.encode([_listing(name, load) for name in task.generators])}, Manifest())


def _listing(name: str, load: Callable[[str], Generator]) -> Listing:
    try:
        generator = load(name)
        return Listing(
            name=name,
            version=str(generator.info.version),
            peers=tuple(peer.info.name for peer in generator.peers),
            options=_schema(generator.options),
            model_enrichment=_schema(generator.model_enrichment),
            operation_enrichment=_schema(generator.operation_enrichment),
        )
    except (Exception, SystemExit) as error:
        return Listing(name=name, error=failure(error)[1])


def _schema(shape: type | None) -> dict[str, Any] | None:
    return json.schema(shape) if shape else None
