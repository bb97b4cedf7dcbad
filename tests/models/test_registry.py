import subprocess
import sys

import pytest

from retinue.core.errors import UsageError
from retinue.core.ports.models import ModelSettings
from retinue.models.registry import key_variables, resolve_model

ALIASES = {"quick": ModelSettings("groq:m", api_key_env="TEAM_KEY"), "broken": ModelSettings("opnai:m")}


@pytest.mark.parametrize(
    "name", ["anthropic:m", "ollama:qwen3:8b", "openrouter:a/b:free", "local:./my model"]
)
def test_a_kind_and_a_model_need_no_settings(name):
    assert resolve_model(name, ALIASES) == ModelSettings(name)


def test_an_alias_gives_its_settings():
    assert resolve_model("quick", ALIASES) is ALIASES["quick"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("antropic:m", "Did you mean `anthropic`?"),
        ("quik", "Did you mean `quick`?"),
        ("claude-haiku-4-5", "Did you mean `anthropic:claude-haiku-4-5`?"),
        ("openai/gpt-5.5", "Did you mean `openai:gpt-5.5`?"),
        ("ollama", "Write it as `ollama:MODEL`."),
        ("local:", "Write it as `local:HUB_ID_OR_FOLDER`."),
        ("broken", "In [models.broken], `opnai:m`"),
        ("", "KIND:MODEL"),
    ],
)
def test_an_unknown_name_gets_a_suggestion(name, words):
    with pytest.raises(UsageError) as raised:
        resolve_model(name, ALIASES)
    assert words in str(raised.value)


def test_key_variables_are_the_usual_ones_and_those_that_aliases_name():
    assert {"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "TEAM_KEY"} <= key_variables(ALIASES)


def test_opening_checking_and_previewing_import_no_http_library():
    program = """
import sys
from retinue.core.ports.models import ModelRequest
from retinue.models import discovery, prices, registry
model = registry.open_model(registry.resolve_model("ollama:m", {}), {})
model.check()
model.preview(ModelRequest("", [], []))
print([name for name in ("httpx2", "genai_prices", "importlib.metadata", "ssl") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
