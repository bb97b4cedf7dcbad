"""Python names for an object's properties."""

import keyword
from collections.abc import Iterable, Mapping
from functools import cache

from retinue.codegen.authoring import Object, fingerprint, snake, style_of

# Attributes of BaseModel, and the names that annotations in a class's body use.
_RESERVED = frozenset(
    """construct copy dict from_orm json mro parse_file parse_obj parse_raw register schema schema_json
    update_forward_refs validate model_computed_fields model_config model_construct model_copy model_dump
    model_dump_json model_extra model_fields model_fields_set model_json_schema model_parametrized_name
    model_post_init model_rebuild model_validate model_validate_json model_validate_strings
    check list str tuple""".split()  # noqa: SIM905
).union(keyword.kwlist)
_SIGNS = {"+": "plus", "-": "minus"}


def field_names(lineage: Iterable[Object], renamed: Mapping[str, str] = {}) -> dict[str, str]:
    """Map each property's name on the wire to its Python name, made from its name in `renamed` if any.

    A property that is already a good Python name keeps it, in any order.
    """
    names: dict[str, str] = {}
    for schema in lineage:
        new = [name for name in schema.properties if name not in names]
        taken = set(names.values())
        exact = {
            name for name in new if _preferred_name(renamed.get(name, name)) == name and name not in taken
        }
        names |= {name: name for name in exact}
        taken |= exact
        for name in sorted(set(new) - exact):
            preferred = _preferred_name(renamed.get(name, name))
            candidates = (
                preferred,
                f"{preferred.rstrip('_')}_{style_of(name).lower()}",
                f"{preferred}_{fingerprint(name)}",
            )
            names[name] = next((option for option in candidates if option not in taken), candidates[-1])
            taken.add(names[name])
    return names


@cache
def _preferred_name(name: str) -> str:
    plain = snake(name)
    if name[:1] in _SIGNS and plain[:1].isdigit():
        return f"{_SIGNS[name[0]]}_{plain}"
    if not plain[:1].isidentifier():
        return f"field_{plain}".rstrip("_")
    # A name without capitals could hide a class of the same name.
    return f"{plain}_" if plain in _RESERVED or plain.upper() == plain else plain
