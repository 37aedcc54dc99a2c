"""The manual's listings of IR are what the compiler prints, and its links lead somewhere."""

import os
import re

import pytest

from tests.e2e.support import ROOT, ingot
from tools.dev import manual

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
STALE = "run ./dev docs"


def test_the_architecture_shows_what_each_step_prints():
    page = (ROOT / "docs/architecture.md").read_text()
    assert len(manual.SHOWN.findall(page)) >= 9
    assert manual.refresh_architecture(page) == page, STALE


def test_the_reference_has_every_pass():
    page = (ROOT / "docs/passes.md").read_text()
    assert manual.write_pass_reference() == page, STALE
    known = manual.run(f"{os.environ['INGOT']}-opt", "--help")
    assert set(re.findall(r"### `(--ingot-[\w-]+)`", page)) == set(
        re.findall(r"--ingot-[\w-]+", known)
    )


def test_the_command_lines_page_has_every_command():
    page = (ROOT / "docs/command-line.md").read_text()
    commands = re.findall(r"^  (\w+) +[A-Z]", ingot("--help"), re.MULTILINE)
    assert len(commands) >= 10 and [c for c in commands if f"\ningot {c}" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], path
