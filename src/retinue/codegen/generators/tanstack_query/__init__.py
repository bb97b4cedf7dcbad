"""TanStack Query for React: keys, options and hooks over the functions of `fetch`."""

from retinue.codegen.authoring import Generator
from retinue.codegen.generators import fetch
from retinue.codegen.generators.tanstack_query.hooks import (
    Hook,
    InfiniteHook,
    ListOptions,
    MutationHook,
    QueryKeys,
)
from retinue.codegen.generators.tanstack_query.settings import HookEnrichment, TanstackOptions

__all__ = ["GENERATOR", "Hook", "InfiniteHook", "ListOptions", "MutationHook", "QueryKeys"]

GENERATOR = Generator(
    info=Hook.generator,
    language=Hook.language,
    folders=("hooks",),
    on_operation=lambda insert, operation, _: insert(Hook, operation),
    on_api=lambda insert, api: insert(QueryKeys, api),
    peers=(fetch.GENERATOR,),
    options=TanstackOptions,
    operation_enrichment=HookEnrichment,
)
