"""The documentation's links lead somewhere."""

import re
from collections import Counter
from urllib.parse import unquote

from harness.tree import FENCE, PAGES


def anchors(page):
    """As GitHub makes them from headings."""
    text, seen = FENCE.sub("", page.read_text()), Counter()
    yield from re.findall(r'<a (?:id|name)="([^"]+)"', text)
    for heading in re.findall(r"^#+ +(.+?) *$", text, re.M):
        words = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", heading).lower()
        anchor = re.sub(r"[^\w\- ]", "", words).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def links(page):
    text = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text()))
    for pattern in [r"\]\(([^)\s]+)", r"^\[[^]^]+\]: +(\S+)", r'(?:src|srcset|href)="([^"]+)"']:
        yield from re.findall(pattern, text, re.M)


def test_relative_links_and_anchors_resolve():
    def resolves(page, link):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    relative = [(page, link) for page in PAGES for link in links(page) if ":" not in link]
    assert relative
    broken = [f"{page.name}: {link}" for page, link in relative if not resolves(page, link)]
    assert not broken, "\n".join(broken)
