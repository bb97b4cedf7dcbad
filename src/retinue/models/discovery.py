"""Finding a model when none is configured."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

from retinue.core.errors import UsageError, how_to_add
from retinue.models.kinds import KINDS, OLLAMA
from retinue.models.limits import LISTED_MODELS

EMBEDDED = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"

_OLLAMA_SERVICE_HOME = "/usr/share/ollama"


def default_model(environ: Mapping[str, str]) -> str:
    """Return the embedded model if it is installed, or else raise `no_model`.

    A key that happens to be set never selects a paid model.
    """
    if find_spec("mistralrs") and find_spec("huggingface_hub"):
        return EMBEDDED
    raise no_model(environ)


def no_model(environ: Mapping[str, str]) -> UsageError:
    """Return an error that lists the models found on this machine, with the line that selects each."""
    found = [*found_keys(environ), *islice(ollama_models(environ), LISTED_MODELS)]
    if found:
        lines = ["Choose one of those found on this machine:"]
        lines += [f"  export RETINUE_MODEL={shlex.quote(model)}  # {why}" for model, why in found]
    else:
        lines = [
            "No API key and no Ollama model was found on this machine. With a key, choose a model like this:",
            f"  export ANTHROPIC_API_KEY=... RETINUE_MODEL=anthropic:{KINDS['anthropic'].example}",
        ]
    lines += ["Or install the embedded model, which needs no key.", how_to_add("local")]
    return UsageError("no_model", "No model is set.", "\n".join(lines))


def found_keys(environ: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yield an example model for each API key that is set, with a note that names the variable."""
    seen = set()
    for name, kind in KINDS.items():
        variable = next(filter(environ.get, kind.key_variables), None)
        if variable and variable not in seen:
            seen.add(variable)
            yield f"{name}:{kind.example}", f"{variable} is set"


def ollama_models(environ: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yield each model that is installed in Ollama, with a note that says so."""
    if folder := environ.get("OLLAMA_MODELS"):
        folders = [Path(folder)]
    else:
        folders = [
            Path(home, ".ollama/models") for home in (environ.get("HOME"), _OLLAMA_SERVICE_HOME) if home
        ]
    names = set()
    for models in folders:
        with suppress(OSError):
            for manifest in models.glob("manifests/*/*/*/[!.]*"):
                name = "/".join(manifest.parts[-4:-1]).removeprefix("registry.ollama.ai/")
                names.add(f"{name.removeprefix('library/')}:{manifest.name}")
    for name in sorted(names):
        yield f"{OLLAMA}:{name}", "installed in Ollama"
