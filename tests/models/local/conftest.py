import os
from pathlib import Path

import pytest

from retinue.core.models import ModelFailure

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="session")
def extra():
    for library in ("huggingface_hub", "mistralrs"):
        pytest.importorskip(library, reason=f"{library} is missing: install the `local` extra")


@pytest.fixture(scope="session")
def small_folder(extra):
    """A real model, downloaded once into the usual cache. It is too small to be right about anything."""
    from retinue.models.local.download import locate

    try:
        return locate(SMALL_MODEL, lambda event: None)
    except ModelFailure as failure:
        pytest.skip(failure.message)


@pytest.fixture(scope="session")
def offline(small_folder, tmp_path_factory):
    """A scrubbed environment in which the small model is cached and the hub is switched off."""
    home = tmp_path_factory.mktemp("home")
    return {
        "PATH": os.defpath,
        "HOME": str(home),
        "RETINUE_HOME": str(home / "retinue"),
        "HF_HUB_CACHE": str(Path(small_folder).parents[2]),
        "HF_HUB_OFFLINE": "1",
    }
