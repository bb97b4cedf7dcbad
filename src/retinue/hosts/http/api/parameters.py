"""The parameter types that several routes share."""

from typing import Annotated

from msgspec import Meta

from retinue.hosts.http.limits import MOST_PAGE_ITEMS
from retinue.services.codegen.registry.schemas import NAME

Id = Annotated[str, Meta(min_length=1, max_length=64)]
Name = Annotated[str, Meta(pattern=NAME)]
Number = Annotated[int, Meta(ge=1, le=2**31)]
Limit = Annotated[int, Meta(ge=1, le=MOST_PAGE_ITEMS)]
