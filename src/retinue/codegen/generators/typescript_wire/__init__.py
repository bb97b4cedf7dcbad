"""Code that `fetch` and the TypeScript servers share.

It describes an operation's wire format in TypeScript, and holds the run-time files that read that.
"""

from retinue.codegen.generators.typescript_wire.conversions import (
    bigint_parser,
    bigint_places,
    date_places,
    use_bigints,
    use_dates,
    with_dates,
)
from retinue.codegen.generators.typescript_wire.descriptions import (
    GROUPS,
    bodies_of,
    credentials_type,
    framing_literal,
    payload_literal,
    publish_runtime,
    runtime_source,
    schemes_literal,
    security_literal,
    selectors_literal,
    slots_literal,
)
from retinue.codegen.generators.typescript_wire.hiding import mask_function, mask_member
from retinue.codegen.generators.typescript_wire.precision import integer_places
from retinue.codegen.generators.typescript_wire.signatures import (
    INHERITED,
    block,
    body_type,
    callable_name,
    item_type,
    media_type,
    method_name,
    named_type,
    operation_comment,
    record,
    status_key,
    type_of,
    union,
)
from retinue.codegen.generators.typescript_wire.validators import validation_code, validator_of

__all__ = [
    "GROUPS",
    "INHERITED",
    "bigint_parser",
    "bigint_places",
    "block",
    "bodies_of",
    "body_type",
    "callable_name",
    "credentials_type",
    "date_places",
    "framing_literal",
    "integer_places",
    "item_type",
    "mask_function",
    "mask_member",
    "media_type",
    "method_name",
    "named_type",
    "operation_comment",
    "payload_literal",
    "publish_runtime",
    "record",
    "runtime_source",
    "schemes_literal",
    "security_literal",
    "selectors_literal",
    "slots_literal",
    "status_key",
    "type_of",
    "union",
    "use_bigints",
    "use_dates",
    "validation_code",
    "validator_of",
    "with_dates",
]
