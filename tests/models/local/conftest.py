import os
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def extra():
    for library in ("huggingface_hub", "mistralrs"):
        pytest.importorskip(library, reason=f"{library} is missing: install the `local` extra")


@pytest.fixture(scope="session")
def small_folder(extra):
    """A real model, in the hub's usual cache. It is too small to be right about anything."""
    note = Path(sys.prefix, "small-model")
    if not (note.exists() and (folder := Path(note.read_text().strip())).is_dir()):
        pytest.skip("the small model is not downloaded: `make programs` does that")
    return folder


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
        # The library's threads spin while they wait for each other, which starves the other tests.
        "RAYON_NUM_THREADS": "1",
        "CANDLE_NUM_THREADS": "1",
    }
