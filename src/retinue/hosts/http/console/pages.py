"""Renders pages. What a template prints is escaped, and characters that hide or reorder text are shown."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import urlencode

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup
from starlette.responses import HTMLResponse

from retinue.core.errors import RetinueError
from retinue.core.runs.run import short
from retinue.core.runs.usage import cost_text
from retinue.core.wording import counted, money
from retinue.hosts.cli import wording
from retinue.hosts.http import limits
from retinue.hosts.http.errors import problem_of, status_of
from retinue.system.terminal import visible

PREFIX = "/console"
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
# An image would be fetched from wherever a model says, a link could pass for a control of the console,
# and an entity could spell a character that hides others.
_MARKDOWN.disable(["image", "link", "autolink", "reference", "entity"])


class Page(NamedTuple):
    template: str
    context: Mapping[str, Any]


def render(page: Page, status: int = 200, **layout: Any) -> HTMLResponse:
    context = {"ctx": None, **page.context, **layout}
    html = _TEMPLATES.get_template(f"{page.template}.html").render(context)
    return HTMLResponse(html.encode(errors="replace"), status)


def failure_page(error: RetinueError) -> HTMLResponse:
    return render(Page("failure", {"problem": problem_of(error)}), status_of(error))


def link(path: str, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value}, errors="replace")
    return f"{PREFIX}/{path}?{given}" if given else f"{PREFIX}/{path}"


def _printed(value: object) -> object:
    if isinstance(value, Markup):
        return value
    return "" if value is None else visible(str(value).replace("\r\n", "\n"))


def _cut(text: str) -> str:
    omitted = len(text) - limits.SHOWN_CHARACTERS
    return text if omitted <= 0 else f"{text[: limits.SHOWN_CHARACTERS]}\n… and {omitted:,} more characters"


def _markdown(text: str) -> Markup:
    html = _MARKDOWN.render(visible(_cut(text).replace("\r\n", "\n")))
    # The content security policy refuses inline styles.
    return Markup(re.sub(r'(<t[hd]) style="[^"]*"', r"\1", html))


def _pretty(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value)).decode()


_TEMPLATES = Environment(
    loader=PackageLoader(__package__ or ""),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_printed,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals |= {"link": link, "counted": counted}
_TEMPLATES.filters |= {
    "short": short,
    "age": wording.age,
    "money": money,
    "cost": cost_text,
    "held": wording.held,
    "denials": wording.denials,
    "number": "{:,}".format,
    "cut": _cut,
    "markdown": _markdown,
    "pretty": _pretty,
}
