import re
from importlib import import_module
from pathlib import Path

import click
import pytest

import retinue
from retinue.core.runs.run import Reason
from retinue.hosts.cli.main import retinue as cli

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text()


def test_every_limit_is_listed_with_its_value():
    source = Path(retinue.__file__).parents[1]
    actual = {}
    for file in source.glob("retinue/**/limits.py"):
        module = import_module(".".join(file.relative_to(source).with_suffix("").parts))
        for name in set(re.findall(r"^([A-Z_]+) =", file.read_text(), re.M)) - {"KIB", "MIB"}:
            actual[module.__name__, name] = getattr(module, name)
    listed = {}
    for module, rows in re.findall(r"^In `([\w.]+)`\.\n(.*?)(?=^## |\Z)", page("limits.md"), re.M | re.S):
        for name, number, unit in re.findall(r"^\| `(\w+)` \| ([\d,.]+) ?(\w*) \|", rows, re.M):
            listed[module, name] = float(number.replace(",", "")) * {"KiB": 2**10, "MiB": 2**20}.get(unit, 1)
    assert listed == actual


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


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_links_lead_somewhere(file):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", file.read_text())
    assert [target for target in targets if not (file.parent / target).exists()] == []
