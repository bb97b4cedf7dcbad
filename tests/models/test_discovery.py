import subprocess
import sys
from pathlib import Path

import msgspec

import retinue
from retinue.models.discovery import EMBEDDED, no_model


def test_what_was_found_is_offered_with_the_line_that_selects_it(tmp_path):
    for name in ("registry.ollama.ai/library/qwen3/8b", "registry.ollama.ai/me/own/latest", "hf.co/a/b/Q4"):
        manifest = tmp_path / "manifests" / name
        manifest.parent.mkdir(parents=True)
        manifest.touch()
    error = no_model({"OPENAI_API_KEY": "sk-secret", "GROQ_API_KEY": "", "OLLAMA_MODELS": str(tmp_path)})
    assert error.hint.splitlines() == [
        "Choose one of those found on this machine:",
        "  export RETINUE_MODEL=openai:gpt-5.5  # OPENAI_API_KEY is set",
        "  export RETINUE_MODEL=ollama:hf.co/a/b:Q4  # installed in Ollama",
        "  export RETINUE_MODEL=ollama:me/own:latest  # installed in Ollama",
        "  export RETINUE_MODEL=ollama:qwen3:8b  # installed in Ollama",
        "Or install the embedded model, which needs no key.",
        "In Retinue's clone, run `pip install '.[local]'`, with any other extras that you use.",
    ]


def test_finding_nothing_is_said_plainly(tmp_path):
    assert no_model({"OLLAMA_MODELS": str(tmp_path / "none")}).hint.startswith(
        "No API key and no Ollama model"
    )


def test_the_embedded_model_is_the_default_only_where_it_is_installed_and_a_key_selects_nothing(tmp_path):
    for package in (retinue, msgspec):
        (tmp_path / package.__name__).symlink_to(Path(package.__file__).parent)
    program = """
from retinue.models.discovery import UsageError, default_model
try:
    print(default_model({"ANTHROPIC_API_KEY": "k"}))
except UsageError as error:
    print(error.code)
"""
    command = [sys.executable, "-S", "-c", program]
    assert subprocess.check_output(command, cwd=tmp_path, env={}, text=True) == "no_model\n"
    for name in ("mistralrs", "huggingface_hub"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported')")
    assert subprocess.check_output(command, cwd=tmp_path, env={}, text=True) == f"{EMBEDDED}\n"
