"""Code that `fetch` and `hono` share.

It describes an operation's wire format in TypeScript, and holds the run-time files that read that.
"""

from retinue.codegen.generators.typescript_wire.descriptions import (
    GROUPS,
    bodies_of,
    credentials_type,
    framing_literal,
    payload_literal,
    publish_runtime,
    schemes_literal,
    security_literal,
    selectors_literal,
    slots_literal,
)
from retinue.codegen.generators.typescript_wire.hiding import mask_member
from retinue.codegen.generators.typescript_wire.signatures import (
    block,
    body_type,
    callable_name,
    media_type,
    method_name,
    operation_comment,
    record,
    status_key,
    type_of,
    union,
)

__all__ = [
    "GROUPS",
    "block",
    "bodies_of",
    "body_type",
    "callable_name",
    "credentials_type",
    "framing_literal",
    "mask_member",
    "media_type",
    "method_name",
    "operation_comment",
    "payload_literal",
    "publish_runtime",
    "record",
    "schemes_literal",
    "security_literal",
    "selectors_literal",
    "slots_literal",
    "status_key",
    "type_of",
    "union",
]
