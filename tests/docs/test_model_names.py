"""The models that the manual, the help and the messages suggest."""

import re

import pytest
from genai_prices import Usage, calc_price

from tests.docs.pages import PAGES, ROOT

NAME = re.compile(r"\b(?:claude-(?:[a-z]+-)?\d|gpt-\d|gemini-\d|grok-\d)(?:[\w.-]*\w)?")
# The price list keeps a model after its end, so these are the generations that are retired or have a date.
RETIRED = re.compile(
    r"claude-(\d|(opus|sonnet)-4(-[015]|-\d{8}|$))|gpt-([34]|5(\.[13])?(-|$))|gemini-[12]|grok-[23]"
)


def named_models():
    sources = [*ROOT.glob("src/retinue/hosts/cli/**/*.py"), ROOT / "src/retinue/models/kinds.py"]
    examples = [file for suffix in ("py", "md", "toml") for file in ROOT.glob(f"examples/**/*.{suffix}")]
    files = {*PAGES, *sources, *examples} - {ROOT / "CHANGELOG.md"}
    return sorted({name for file in files for name in NAME.findall(file.read_text())})


@pytest.mark.parametrize("name", named_models())
def test_a_named_model_is_current_and_has_a_price(name):
    assert not RETIRED.match(name)
    assert not calc_price(Usage(), name).model.deprecated


def test_the_search_finds_names_and_knows_retired_ones():
    names = NAME.findall("anthropic:claude-sonnet-4-5, --model gpt-5. claude-code gpt-5.5")
    assert [bool(RETIRED.match(name)) for name in names] == [True, True, False]
    assert named_models()
