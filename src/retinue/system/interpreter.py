"""Starting this interpreter again."""

import sys
from pathlib import Path


def python_command(module: str) -> list[str]:
    """Return the argv that calls `main()` in a Retinue module and imports nothing from the workspace."""
    installed = [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
    path = [str(Path(__file__).parents[2]), *installed]
    code = f"import sys; sys.path += {path!a}; from {module} import main; main()"
    return [sys.executable, "-I", "-S", "-X", "utf8", "-c", code]
