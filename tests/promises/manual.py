"""What the manual shows, and what the changelog lets go."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
_FENCED = re.compile(r"(?ms)^```\w*\n(.*?)^```")


def code(*names):
    """Return the code blocks and code spans of the named pages, or of all guides and reference pages."""
    pages = [page for part in ("guides", "reference") for page in (ROOT / "docs" / part).glob("*.md")]
    assert set(names) <= {page.stem for page in pages}
    found = []
    for page in pages:
        if page.stem in names or not names:
            text = page.read_text()
            found += _FENCED.findall(text) + re.findall(r"`([^`]+)`", _FENCED.sub("", text))
    return "\n".join(found)


def words(text):
    return set(re.findall(r"\w+", text))


def retired(changelog):
    """Return what the changelog's list items quote before an upgrade step."""
    lines = set()
    for item in re.findall(r"(?m)^- .*(?:\n  .*)*", _FENCED.sub("", changelog)):
        quoted, _, step = " ".join(item.split()).partition("Upgrade:")
        if words(step):
            lines.update(re.findall(r"`([^`]+)`", quoted))
    return lines
