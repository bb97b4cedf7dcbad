import re
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import click
import pytest

import retinue
from retinue.core.runs.run import Reason
from retinue.hosts.cli.main import retinue as cli
from tests.docs.pages import PAGES, ROOT, page

SOURCE = Path(retinue.__file__).parent
UNITS = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
# A figure, then a comment with its constant: `16 MiB<!-- FILE_BYTES -->`, or `<!-- FILE_BYTES in tools -->`
# where several have that name.
LIMIT = re.compile(r"([\d,]+) ?(\w*)<!-- (\w+)(?: in (\w+))? -->")


def test_every_limit_in_the_manual_has_its_constants_value():
    modules = defaultdict(list)
    for file in SOURCE.rglob("*.py"):
        for name in re.findall(r"(?m)^([A-Z_]+)(?::.*)? = ", file.read_text()):
            modules[name].append(file.relative_to(SOURCE.parent).with_suffix("").parts)
    listed = [limit for file in PAGES for limit in LIMIT.findall(file.read_text())]
    for number, unit, name, package in listed:
        homes = [".".join(parts) for parts in modules[name] if not package or package in parts]
        assert len(homes) == 1, f"{name} is defined in {homes}"
        value = int(number.replace(",", "")) * UNITS.get(unit, 1)
        assert getattr(import_module(homes[0]), name) == value, name


def test_every_row_of_limits_names_its_constant():
    rows = re.findall(r"(?m)^\| (?!What ).*", page("limits.md"))
    assert rows and [row for row in rows if not LIMIT.search(row)] == []


def test_every_command_and_flag_is_in_the_manual():
    def words(group):
        context = click.Context(group)
        for name in group.list_commands(context):
            command = group.get_command(context, name)
            yield name
            yield from (flag for option in command.params for flag in option.opts if flag.startswith("--"))
            if isinstance(command, click.Group):
                yield from words(command)

    assert set(words(cli)) - set(re.findall(r"[\w-]+", page("commands.md"))) == set()


def test_every_reason_is_in_the_manual():
    assert [reason for reason in Reason if f"`{reason}`" not in page("runs.md")] == []


def links(file):
    prose = re.sub(r"(?ms)^```.*?^```", "", file.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        yield (file.parent / path).resolve() if path else file, anchor


def anchors(file):
    headings = re.findall(r"(?m)^#+ (.*)", file.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("file", PAGES, ids=lambda file: str(file.relative_to(ROOT)))
def test_links_lead_to_a_file_and_its_heading(file):
    assert [
        (target, anchor)
        for target, anchor in links(file)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert set(index.parent.rglob("*.md")) - {target for target, _ in links(index)} == {index}
