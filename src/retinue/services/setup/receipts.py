"""Receipts record what setup made for an entry, which the settings cannot show. They hold no values."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from retinue.core.digests import digest_of
from retinue.services.setup.editors.editing import InsertionContext, Keys
from retinue.system.files import temporary_path

Part = Literal["server", "hooks", "skill"]


class Receipt(msgspec.Struct, frozen=True):
    origin: InsertionContext = InsertionContext()
    made_file: bool = False
    made_folders: tuple[str, ...] = ()
    writer: str = ""
    """The run that wrote last, or was about to."""
    provider: str = ""
    part: Part = "server"
    path: str = ""
    is_adopted: bool = False
    """Whether the entry was the user's before setup first updated it."""
    events: dict[str, InsertionContext] = {}
    """The events that got a hook, in the order in which they got it."""
    digests: tuple[str, ...] = ()
    """For a copied file, the digests of what was written last and of what that replaced."""
    copy: str = ""
    """For a copied file, the folder that it belongs to, or else its own path."""
    source: str = ""
    """The folder of a skill that is the user's own."""

    def leftovers(self, path: Path) -> list[Path]:
        """Return what a killed setup may have left around `path`: a temporary file and empty folders."""
        temporary = temporary_path(path, self.writer)
        found = [temporary] if temporary.exists() else []
        for folder in path.parents:
            if str(folder) in self.made_folders and folder.is_dir() and set(folder.iterdir()) <= set(found):
                found.append(folder)
        return found


def receipt_path(state: Path, path: Path, keys: Keys) -> Path:
    return state / "setup" / f"{digest_of([bytes(path), keys])[:32]}.json"


def load_receipt(file: Path) -> Receipt:
    """Read a receipt, or return an empty one, with which a removal takes only the entry itself."""
    try:
        return msgspec.json.decode(file.read_bytes(), type=Receipt)
    except (OSError, msgspec.DecodeError):
        return Receipt()


def find_receipt(state: Path, named: Path, real: Path, keys: Keys) -> tuple[Path, Receipt]:
    """Return the file and the content of an entry's receipt.

    Settings that have since moved behind a link keep their receipt, and are never deleted.
    """
    path = named if receipt_path(state, named, keys).exists() else real
    file = receipt_path(state, path, keys)
    receipt = load_receipt(file)
    return file, replace(receipt, path=str(path), made_file=receipt.made_file and path == real)


def all_receipts(state: Path) -> dict[Path, Receipt]:
    return {file: load_receipt(file) for file in sorted((state / "setup").glob("*.json"))}
