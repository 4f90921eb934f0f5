"""Every relative link and #anchor in the README and the manual leads somewhere."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]


def prose_of(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.M | re.S)


def anchors_of(page):
    """As GitHub names them: lower case, no punctuation, and a number after a repeated heading."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    names = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {f"{name}-{n}" if (n := names[:i].count(name)) else name for i, name in enumerate(names)}


def links_of(page):
    """Each relative link as it is written, the file that it names, and its anchor."""
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page))):
        if not re.match(r"[a-z]+:", link):
            path, _, anchor = link.partition("#")
            yield link, (page.parent / path).resolve() if path else page, anchor


def broken_links(pages):
    return [
        f"{page.name}: {link}"
        for page in pages
        for link, target, anchor in links_of(page)
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors_of(target))
    ]


def test_every_link_leads_to_a_file_and_a_heading():
    assert ROOT / "docs/run.md" in PAGES
    assert broken_links(PAGES) == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "# `run` & co\n```sh\n# code\n```\n[a](#run--co) [b](a.md#code) [c](b.md) [d](https://x.test)\n"
    )
    assert broken_links([page]) == ["a.md: a.md#code", "a.md: b.md"]


def test_the_index_lists_every_page_of_the_manual():
    index = ROOT / "docs/README.md"
    listed = {target for _, target, _ in links_of(index)}
    assert {page.resolve() for page in (ROOT / "docs").rglob("*.md") if page != index} - listed == set()
