"""What `react-form` and `react-table` share: their elements, plain or from shadcn/ui, and their labels."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any

from msgspec import Meta, Struct

from retinue.codegen.authoring import BANNER, Projection, Snippet, indented, quoted, snake, template
from retinue.codegen.lang.typescript import INDENT, key, literal

__all__ = ["UiOptions", "humanize", "publish_ui", "wrapped_literal"]

_WIDTH = 100
_ERRORS = template(__file__, "errors.ts")
# By the name of a shadcn/ui component: the exports that are used, and what stands for each without it.
_ELEMENTS = {
    "button": {
        "Button": '({ variant: _, ...props }: ComponentProps<"button"> & { variant?: string }) => (\n'
        "  <button {...props} />\n)"
    },
    "checkbox": {
        "Checkbox": "({\n  onCheckedChange,\n  ...props\n"
        '}: ComponentProps<"input"> & { onCheckedChange: (checked: boolean) => void }) => (\n'
        '  <input {...props} type="checkbox" onChange={(event) => onCheckedChange(event.target.checked)} />\n'
        ")"
    },
    "input": {"Input": '"input"'},
    "label": {"Label": '"label"'},
    "native-select": {"NativeSelect": '"select"', "NativeSelectOption": '"option"'},
    "table": {
        "Table": '(props: ComponentProps<"table">) => (\n'
        '  <div className="list-scroller">\n    <table {...props} />\n  </div>\n)',
        "TableBody": '"tbody"',
        "TableCaption": '"caption"',
        "TableCell": '"td"',
        "TableHead": '"th"',
        "TableHeader": '"thead"',
        "TableRow": '"tr"',
    },
    "textarea": {"Textarea": '"textarea"'},
}


class UiOptions(Struct, frozen=True, forbid_unknown_fields=True):
    shadcn: Annotated[str, Meta(pattern=r"\A(\S(.*\S)?)?\Z")] = ""
    """The folder of the project's shadcn/ui components: an alias, or a path from the output folder."""


def publish_ui(projection: Projection[Any], folder: str, components: tuple[str, ...]) -> None:
    """Add `errors.ts` to a folder, and `ui.tsx` with these components, as the generator's options ask."""
    projection.publish(f"{folder}/errors.ts", _ERRORS)
    projection.publish(f"{folder}/ui.tsx", _elements(components, projection.options.shadcn))


@cache
def _elements(components: Sequence[str], home: str) -> str:
    if not home:
        plain = (pair for name in components for pair in _ELEMENTS[name].items())
        lines = ['import type { ComponentProps } from "react";', ""]
        lines += [f"export const {name} = {code};" for name, code in plain]
    else:
        home = f"../{home.removeprefix('./')}" if home.startswith(".") else home
        lines = [f"// To add these to your project: npx shadcn@latest add {' '.join(components)}"]
        lines += [
            f"export {{ {', '.join(_ELEMENTS[name])} }} from {quoted(home.rstrip('/') + '/' + name)};"
            for name in components
        ]
    return "\n".join([f"// {BANNER}", "", *lines, ""])


def humanize(name: str) -> str:
    """Return a name as a label, such as `First name` for `firstName`."""
    words = snake(name).replace("_", " ")
    return words[:1].upper() + words[1:] or name.strip() or "Unnamed"


def wrapped_literal(value: Any) -> Snippet:
    """Return a JSON value as a literal, split over several lines if it is long."""
    line = literal(value)
    if len(line) <= _WIDTH or not isinstance(value, dict | list):
        return line
    if isinstance(value, list):
        return "[\n" + indented("\n".join(f"{wrapped_literal(item)}," for item in value), INDENT) + "\n]"
    members = (f"{key(name)}: {wrapped_literal(member)}," for name, member in value.items())
    return "{\n" + indented("\n".join(members), INDENT) + "\n}"
