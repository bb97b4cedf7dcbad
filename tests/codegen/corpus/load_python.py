"""Answers each line `[FOLDER, SECONDS]` with the faults of the generated package there, as a line of JSON.

pydantic is loaded once, and each package gets a fork.
"""

import gc
import json
import os
import signal
import sys
import warnings
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError


def build(kind):
    """Building is deferred until the first value. An adapter alone would keep its work from other models."""
    if hasattr(kind, "model_rebuild"):
        kind.model_rebuild(raise_errors=False)
    with suppress(ValidationError):
        TypeAdapter(kind).validate_python(None)


def faults(folder):
    sys.path.insert(0, str(folder.parent))
    place, kinds = folder.name, {}
    with warnings.catch_warnings(record=True) as caught:
        try:
            for part in ("models", "operations"):
                place = part
                module = import_module(f"{folder.name}.{part}")
                for name in module.__all__:
                    place = f"{part}.{name}"
                    kinds[place] = getattr(module, name)
            # A model reuses those that are built already, so the order of definition is the quickest.
            modules = [module for name, module in sys.modules.items() if name.startswith(f"{folder.name}.")]
            modules.sort(key=lambda module: hasattr(module, "__path__"))
            order = dict.fromkeys(id(value) for module in modules for value in vars(module).values())
            rank = {identity: number for number, identity in enumerate(order)}
            for place in sorted(kinds, key=lambda place: rank.get(id(kinds[place]), 0)):
                build(kinds[place])
        except Exception as error:
            return {"error": f"{type(error).__name__}: {error}"[:600], "place": place}
    return {"built": len(kinds), "warning": str(caught[0].message)[:600] if caught else ""}


def main():
    class Warm(BaseModel):
        names: list[str] | None = None

    build(Warm)
    gc.freeze()
    gc.set_threshold(200_000)
    for line in sys.stdin:
        folder, seconds = json.loads(line)
        if not (child := os.fork()):
            signal.alarm(seconds)
            print(json.dumps(faults(Path(folder))), flush=True)
            os._exit(0)
        if code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            error = "ran out of time" if code == -signal.SIGALRM else f"Python ended with status {code}"
            print(json.dumps({"error": error}), flush=True)


if __name__ == "__main__":
    main()
