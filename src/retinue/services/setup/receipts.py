"""What setup made for an entry, which the settings themselves cannot tell. It holds none of their values."""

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
    """The entry was the user's before setup first renewed it."""
    events: dict[str, InsertionContext] = {}
    """Those that got a hook, in the order in which they did."""
    digests: tuple[str, ...] = ()
    """Of a whole file: what was written last, and what that replaced."""
    copy: str = ""
    """Of a whole file: the folder that it belongs to, or else itself."""
    source: str = ""
    """The folder of a skill that is the user's own."""

    def leftovers(self, path: Path) -> list[Path]:
        """What a setup that was killed may have left around `path`: its draft and empty folders."""
        found = [draft] if (draft := temporary_path(path, self.writer)).exists() else []
        for folder in path.parents:
            if str(folder) in self.made_folders and folder.is_dir() and set(folder.iterdir()) <= set(found):
                found.append(folder)
        return found


def receipt_path(state: Path, path: Path, keys: Keys) -> Path:
    return state / "setup" / f"{digest_of([bytes(path), keys])[:32]}.json"


def load_receipt(file: Path) -> Receipt:
    """Without one, a removal takes the entry and nothing around it."""
    try:
        return msgspec.json.decode(file.read_bytes(), type=Receipt)
    except (OSError, msgspec.DecodeError):
        return Receipt()


def find_receipt(state: Path, named: Path, real: Path, keys: Keys) -> tuple[Path, Receipt]:
    """With its file. Settings that have since moved behind a link keep theirs, and are never deleted."""
    path = named if receipt_path(state, named, keys).exists() else real
    receipt = load_receipt(file := receipt_path(state, path, keys))
    return file, replace(receipt, path=str(path), made_file=receipt.made_file and path == real)


def all_receipts(state: Path) -> dict[Path, Receipt]:
    return {file: load_receipt(file) for file in sorted((state / "setup").glob("*.json"))}
