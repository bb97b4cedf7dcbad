"""The manual's pages."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    *sorted(ROOT.glob("docs/**/*.md")),
    *sorted(ROOT.glob("examples/*/README.md")),
]


def page(name):
    """Return a page's text, by its path or by its file's name in any folder of docs."""
    (file,) = [name] if isinstance(name, Path) else ROOT.glob(f"docs/**/{name}")
    return file.read_text()


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page(name), re.M | re.S)
