"""Finds a model's files, on the disk or on the Hugging Face hub. Runs in the model's process."""

import json
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import httpx2
from huggingface_hub import HfApi, constants, errors, hf_hub_download, hf_hub_url, try_to_load_from_cache
from huggingface_hub.utils.tqdm import tqdm

from retinue.core.ports.models import ModelFailure
from retinue.models.local import limits
from retinue.models.local.progress import format_size
from retinue.models.local.wire import DownloadProgress, Event, Notice

_CONFIG = "config.json"
_TOKENIZER = "tokenizer.json"
_INDEX = "model.safetensors.index.json"
_WEIGHTS = "model*.safetensors"
_SETTINGS = (
    _CONFIG,
    _TOKENIZER,
    _INDEX,
    "generation_config.json",
    "tokenizer_config.json",
    "chat_template.jinja",
)
_EXPECTED = (
    "A model needs config.json, tokenizer.json and safetensors weights. GGUF and ONNX are not supported."
)


def locate(source: str, send: Callable[[Event], None]) -> Path:
    """Return the folder that holds the model, downloading it if necessary.

    Only its spelling makes `source` a path, so a folder in a repository cannot pose as a model from the hub.
    """
    if not source.startswith(("/", ".", "~")):
        return _from_hub(source, send)
    folder = Path(source).expanduser().resolve()
    if not folder.is_dir():
        raise ModelFailure("rejected", f"{folder} is not a folder. Name the one that holds the model.")
    if missing := _missing_file(folder):
        raise ModelFailure("rejected", f"{folder} holds no model: it has no {missing}. {_EXPECTED}")
    return folder


def weights_of(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.safetensors"))


def _missing_file(folder: Path) -> str | None:
    """Return the name of a required file that the folder lacks, if any."""
    names = [_CONFIG, _TOKENIZER]
    with suppress(OSError, ValueError, LookupError):
        names += json.loads((folder / _INDEX).read_bytes())["weight_map"].values()
    absent = next((name for name in names if not (folder / name).is_file()), None)
    return absent or (None if weights_of(folder) else "safetensors file")


def _cached(repository: str) -> Path | None:
    config = try_to_load_from_cache(repository, _CONFIG)
    if isinstance(config, str) and not _missing_file(folder := Path(config).parent):
        return folder
    return None


def _from_hub(repository: str, send: Callable[[Event], None]) -> Path:
    hub, cache = constants.ENDPOINT, constants.HF_HUB_CACHE
    hint = "Write a hub id as OWNER/NAME, and start a folder with ./, ~ or /."
    try:
        return _cached(repository) or _fetch(repository, Path(cache), send)
    except errors.HFValidationError:
        raise ModelFailure("rejected", f"`{repository}` is not a hub id. {hint}") from None
    except errors.GatedRepoError:
        message = f"{repository} is gated. Accept its terms at {hub}/{repository}, then set HF_TOKEN."
        raise ModelFailure("rejected", message) from None
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        if status in (401, 403, 404):
            message = f"{hub} has no model `{repository}` that you may read (HTTP {status}). {hint}"
            raise ModelFailure("rejected", f"{message} A private model needs HF_TOKEN.") from None
        message = f"{hub} answered HTTP {status} when asked for {repository}. Try again later."
        raise ModelFailure("unreachable", message) from None
    except (httpx2.HTTPError, errors.OfflineModeIsEnabled, errors.LocalEntryNotFoundError) as error:
        cause = str(error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error)
        message = f"Cannot download {repository} from {hub}: {cause.rstrip('.')}."
        raise ModelFailure("unreachable", f"{message} The first use of a model needs the network.") from None
    except OSError as error:
        message = f"Cannot store {repository} in {cache}: {error.strerror or error}."
        raise ModelFailure("rejected", f"{message} Make room, or set HF_HUB_CACHE.") from None


def _fetch(repository: str, cache: Path, send: Callable[[Event], None]) -> Path:
    hub = HfApi()
    listing = [
        file.rfilename for file in hub.model_info(repository, timeout=limits.HUB_SECONDS).siblings or []
    ]
    settings = [name for name in _SETTINGS if name in listing]
    weights = [name for name in listing if "/" not in name and fnmatch(name, _WEIGHTS)]
    if not (weights and {_CONFIG, _TOKENIZER} <= set(settings)):
        raise ModelFailure("rejected", f"{repository} holds no model that can run here. {_EXPECTED}")
    # The weights come last, so a folder that has them is complete.
    names = [*settings, *weights]
    absent = [name for name in names if not isinstance(try_to_load_from_cache(repository, name), str)]
    urls = [hf_hub_url(repository, name) for name in absent]
    total = sum(hub.get_hf_file_metadata(url=url, timeout=limits.HUB_SECONDS).size or 0 for url in urls)
    _make_room(repository, cache, total)
    send(Notice(f"Downloading {repository} ({format_size(total)}) to {cache}. This happens once."))
    meter = _meter(total, send)
    paths = [hf_hub_download(repository, name, tqdm_class=meter) for name in names]
    send(DownloadProgress(total, total))
    return Path(paths[-1]).parent


def _make_room(repository: str, cache: Path, needed: int) -> None:
    """Remove abandoned partial downloads, and raise `OSError` if the disk is still too full."""
    cache.mkdir(parents=True, exist_ok=True)
    for partial in cache.glob(f"models--{repository.replace('/', '--')}/blobs/*.incomplete"):
        with suppress(FileNotFoundError):
            if time.time() - partial.stat().st_mtime > limits.ABANDONED_SECONDS:
                partial.unlink()
    if (free := shutil.disk_usage(cache).free) < needed:
        raise OSError(f"it takes {format_size(needed)}, and the disk has {format_size(free)} free")


def _meter(total: int, send: Callable[[Event], None]) -> type[tqdm]:
    """Return a replacement for the hub's progress bars that reports their sum."""
    done, reported = 0, 0.0

    class Meter(tqdm):
        def __init__(self, *_: Any, **__: Any) -> None:
            super().__init__(disable=True)  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            nonlocal done, reported
            done += int(n or 0)
            if done < total and time.monotonic() - reported >= limits.PROGRESS_SECONDS:
                reported = time.monotonic()
                send(DownloadProgress(done, total))

    return Meter
