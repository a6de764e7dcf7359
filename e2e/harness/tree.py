"""The checkout, and the pages of its manual."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^[ \t]*(```+|~~~+) *(\w*)[^\n]*\n(.*?)^[ \t]*\1[ \t]*$", re.M | re.S)


def blocks(*languages: str) -> Iterator[tuple[str, str]]:
    """Each block of code in these languages: its page and line, and its text."""
    for page in PAGES:
        text = page.read_text()
        for fence in FENCE.finditer(text):
            if fence[2].lower() in languages:
                line = text.count("\n", 0, fence.start()) + 1
                yield f"{page.name}:{line}", textwrap.dedent(fence[3])
