"""Where the benchmarks keep things."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

CHECKOUT = Path(__file__).resolve().parent.parent
CACHE = CHECKOUT / ".cache" / "benchmarks"


@contextmanager
def scratch_folder(parent: Path = CACHE) -> Iterator[Path]:
    """On the checkout's disk, since the system's temporary folder may be memory, where syncing is free."""
    parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="scratch-", dir=parent) as folder:
        yield Path(folder)


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
