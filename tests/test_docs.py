import re
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from etlantic import Code

ROOT = Path(__file__).parents[1]
DOCS = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", *DOCS]


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def program(page):
    """The page's `python` blocks, each on the lines that it has in the page."""
    text = ""
    for token in tokens(page):
        if token.type == "fence" and token.info.strip() == "python":
            text += "\n" * (token.map[0] + 1 - text.count("\n")) + token.content
    return text


def linked_files(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    targets = (child.attrs["href"] for child in inline if child.type == "link_open")
    paths = (target.partition("#")[0] for target in targets if "://" not in target)
    return {(page.parent / path).resolve() for path in paths if path}


def name(page):
    return page.name


@pytest.mark.parametrize("page", [page for page in PAGES if program(page)], ids=name)
def test_the_samples_run(page, tmp_path):
    script, folder = tmp_path / f"{page.stem}_page.py", tmp_path / "empty"
    script.write_text(program(page), encoding="utf-8")
    folder.mkdir()
    done = subprocess.run([sys.executable, script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_links_lead_somewhere():
    broken = [(p.name, path) for p in PAGES for path in linked_files(p) if not path.exists()]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(DOCS) - linked_files(ROOT / "README.md") == set()


def test_every_code_is_documented_once():
    page = (ROOT / "docs" / "diagnostics.md").read_text(encoding="utf-8")
    listed = re.findall(r"(?m)^\| (\w+\d) \| `(\w+)` \| \S", page)
    assert sorted(listed) == sorted((code.value, name) for name, code in Code.__members__.items())
