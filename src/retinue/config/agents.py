"""Agent files: Markdown with YAML front matter."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypeAlias

from msgspec import Struct

from retinue.config.repository import check_narrowing
from retinue.config.source import Source, retyping_hint
from retinue.config.workspace import Workspace
from retinue.core.errors import UsageError
from retinue.core.runs.spec import AgentDefinition, FrontMatter

Origin: TypeAlias = Literal["workspace", "user", "member", "built-in", "provider"]
_OPENING = re.compile(r"\s*---[^\S\n]*(\n|\Z)")
_CLOSING = re.compile(r"^---[^\S\n]*$", re.M)
# Other extensions match too, so that such a file is refused instead of losing to a built-in agent.
_FILE_NAME = re.compile(r"([^.].*?)(\.md|\.markdown|(\.md)?\.txt|\.ya?ml|\.toml)", re.I | re.S)


class AgentFile(Struct, frozen=True):
    name: str
    origin: Origin
    path: Path
    """The agent's file. For a provider it is the user's settings file, and for a member its folder."""


def agent_files(workspace: Workspace, config_folder: Path) -> list[AgentFile]:
    """Return every agent file. Among files with the same name, the first has precedence."""
    folders: dict[Origin, Path] = {
        "workspace": workspace.root / ".retinue" / "agents",
        "user": config_folder / "agents",
        "built-in": Path(__file__).with_name("builtin"),
    }
    files = [
        AgentFile(match[1], origin, path)
        for origin, folder in folders.items()
        for path in sorted(folder.glob("*"), key=lambda path: (not _is_markdown(path), path))
        if (match := _FILE_NAME.fullmatch(path.name))
    ]
    for file in files:
        if not file.name.isprintable():
            raise UsageError(
                "bad_settings", f"The name of {str(file.path)!a} is not printable UTF-8.", "Rename it."
            )
    return files


def parse_agent(name: str, source: Source) -> AgentDefinition:
    if not _is_markdown(source.path):
        hint = f"Name it {name}.md, or move it out of that folder."
        raise UsageError("bad_settings", f"{source.path} is not read: an agent is a Markdown file.", hint)
    if not source.text.strip():  # It may have been cut off, and would run with no policy of its own.
        raise UsageError(
            "bad_settings", f"{source.path} is empty.", "Write the agent's prompt in it, or delete it."
        )
    data, prompt = split_front_matter(source)
    if not _OPENING.match(source.text):
        refuse_stray_keys(source, FrontMatter.__struct_fields__)
    if isinstance(data, dict):
        data = {key: value for key, value in data.items() if value is not None}
    settings = source.convert({} if data is None else data, FrontMatter)
    check_narrowing(source, settings.policy)
    return AgentDefinition(name, settings, prompt)


def split_front_matter(source: Source) -> tuple[object, str]:
    """Return the parsed front matter, or None if there is none, and the text after it."""
    opening = _OPENING.match(source.text)
    if not opening:
        return None, source.text.strip()
    closing = _CLOSING.search(source.text, opening.end())
    if not closing:
        raise source.error_at(1, "the front matter never ends.", "Close it with a line of `---`.")
    # Blank lines stand in for the opening, so that YAML counts lines as the file does.
    data = _load_yaml("\n" * opening[0].count("\n") + source.text[opening.end() : closing.start()], source)
    return data, source.text[closing.end() :].strip()


def _is_markdown(path: Path) -> bool:
    return path.suffix.lower() == ".md"


def refuse_stray_keys(source: Source, keys: Sequence[str]) -> None:
    """Refuse a setting in the first three lines of a file that has no front matter.

    It would be read as part of the prompt, so a policy would silently not apply. Three lines allow for a
    title and a fence before it.
    """
    lines = [(number, line) for number, line in enumerate(source.text.split("\n"), 1) if line.strip()]
    for number, line in lines[:3]:
        if key := re.match(rf"\s*({'|'.join(keys)})\s*[:=]", line):
            hint = "Front matter is YAML between two lines of `---`, and the file begins with it."
            raise source.error_at(number, f"`{key[1]}` is outside the front matter.", hint)


def _load_yaml(text: str, source: Source) -> object:
    import yaml_rs

    try:
        return yaml_rs.loads(text, parse_datetime=False)
    except yaml_rs.YAMLDecodeError as error:
        raise _yaml_error(str(error), source) from error


def _yaml_error(report: str, source: Source) -> UsageError:
    if duplicate := re.match(r"duplicate mapping key: '(.*)'", report):
        return source.error([duplicate[1]], "this key is given twice.")
    found = re.search(r"line (\d+)", report)
    line = int(found[1]) if found else 1
    hint = (
        retyping_hint("".join(source.text.split("\n")[line - 1 : line]))
        or "The front matter is YAML: use spaces, not tabs, and quote a value that holds `: ` or `#`."
    )
    return source.error_at(line, f"{report.splitlines()[-1]}.", hint)
