"""Loads a model through a quantized copy, which is made once. Runs in the model's process."""

import hashlib
import shutil
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mistralrs

from retinue.models.local import limits
from retinue.models.local.download import weights_of
from retinue.models.local.wire import Event, Load, Notice
from retinue.system.locks import Lock

# The library's stubs call these enumerations, and they are not.
_Plain: Any = mistralrs.Which.Plain
# A copy of 16-bit weights takes at most this share of their size.
_COPY_SHARE = 0.6


def load(folder: Path, request: Load, send: Callable[[Event], None]) -> mistralrs.Runner:
    quantization = None if request.quantization == "none" else request.quantization
    copy = _quantized_copy(folder, request, send) if quantization else None
    send(Notice(f"Loading {request.source}."))
    # CPUs compute far more quickly in 32 bits than in the 16 that weights are stored in.
    if copy:
        parts = sorted(part.name for part in copy.glob("*.uqff"))
        return _runner(_Plain(str(copy), dtype=mistralrs.ModelDType.F32, from_uqff=parts), None, request.seed)
    return _runner(_Plain(str(folder), dtype=mistralrs.ModelDType.F32), quantization, request.seed)


def _runner(which: Any, quantization: str | None, seed: int | None) -> mistralrs.Runner:
    return mistralrs.Runner(
        which, max_seqs=1, prefix_cache_n=2, token_source="none", in_situ_quant=quantization, seed=seed
    )


def _quantized_copy(folder: Path, request: Load, send: Callable[[Event], None]) -> Path | None:
    """Return the quantized copy of a model, making it if necessary, or None if it cannot be stored."""
    name = Path(request.source).name or folder.name
    copy = Path(request.cache, f"{name}-{request.quantization}-{_fingerprint(folder)}")
    if copy.is_dir():
        return copy
    draft = copy.with_name(f"{copy.name}.draft")
    send(Notice(f"Quantizing {request.source} into {copy.parent}. This happens once."))
    lock = None
    try:
        copy.parent.mkdir(parents=True, exist_ok=True)
        if not (lock := Lock.acquire(copy.with_name(f"{copy.name}.lock"), limits.SILENCE_SECONDS)):
            raise OSError("another process is making it")
        if not copy.is_dir():
            _write(folder, draft, request.quantization)
            draft.rename(copy)
    except OSError as error:
        send(Notice(f"Cannot keep that copy ({error.strerror or error}), so every start will be slow."))
        return None
    finally:
        if lock:
            shutil.rmtree(draft, ignore_errors=True)
            lock.release()
    return copy


def _write(folder: Path, draft: Path, quantization: str) -> None:
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    if shutil.disk_usage(draft).free < _COPY_SHARE * sum(file.stat().st_size for file in weights_of(folder)):
        raise OSError("the disk is too full")
    target = str(draft / "model.uqff")
    _runner(_Plain(str(folder), dtype=mistralrs.ModelDType.BF16, write_uqff=target), quantization, None)


def _fingerprint(folder: Path) -> str:
    """Return a digest that changes with the model's files and with the library's version."""
    files = sorted([*weights_of(folder), *folder.glob("*config.json"), *folder.glob("*.jinja")])
    facts = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(repr((version("mistralrs"), facts)).encode()).hexdigest()[:12]
