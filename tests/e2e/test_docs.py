"""The `iql` blocks of each page run in order, each as one program, on a fresh server.

An `output` block right after one holds its reply, in the form of tests/transcripts/README.md. A program with
none must succeed.
"""

import re

import pytest

from kit import ROOT
from kit.transcript import Player

EXAMPLE = re.compile(r"^```iql\n(.*?)\n```\n(?:\s*^```output\n(.*?)^```$)?", re.MULTILINE | re.DOTALL)

TEXTS = {
    str(page.relative_to(ROOT)): page.read_text(encoding="utf-8")
    for page in sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("packs/*/README.md")])
}


@pytest.mark.parametrize("page", [page for page, text in TEXTS.items() if "```iql" in text])
def test_a_page_shows_what_the_server_answers(server, page):
    text = TEXTS[page]
    examples = list(EXAMPLE.finditer(text))
    assert len(examples) == text.count("```iql"), "an example is indented, or not closed"
    shown = sum(example[2] is not None for example in examples)
    assert shown == text.count("```output"), "an output does not follow its example"

    player = Player(server)
    for example in examples:
        program, output = example.groups()
        reply = player.play(program)
        if output is None:
            assert not player.failed, f"{program}\n{reply}"
        else:
            assert reply.rstrip("\n") == output.rstrip("\n"), program


def test_the_manual_names_every_function():
    source = (ROOT / "src" / "lang" / "function.c").read_text(encoding="utf-8")
    names = re.findall(r'\[FUNCTION_\w+\] = \{"(\w+)"', source)
    assert names
    assert [name for name in names if f"`{name}(" not in TEXTS["docs/functions.md"]] == []


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


def test_links_lead_somewhere():
    pages = [*(ROOT / page for page in TEXTS), ROOT / "CHANGELOG.md", *ROOT.glob("bench/**/README.md")]
    pages += ROOT.glob("examples/**/README.md")
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^):\s]+)\)", prose_of(page))]
    assert links
    assert [(page, link) for page, link in links if not leads_somewhere(page, link)] == []
