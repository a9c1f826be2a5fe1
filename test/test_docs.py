"""Runs the Python blocks of each page in order, as one script; those with `>>>` as doctests."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```(?:python|pycon)\n(.*?)^```", re.MULTILINE | re.DOTALL)

SESSION = """
import doctest as _doctest
_test = _doctest.DocTestParser().get_doctest({block!r}, {{}}, "block", None, 0)
_test.globs = globals()
_flags = _doctest.ELLIPSIS | _doctest.NORMALIZE_WHITESPACE
_runner = _doctest.DocTestRunner(optionflags=_flags)
if _runner.run(_test, out=__import__("sys").stderr.write, clear_globs=False).failed:
    raise SystemExit(1)
"""


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p)], ids=lambda path: path.name)
def test_code_runs(page, run_python, tmp_path):
    script = [SESSION.format(block=b) if b.startswith(">>>") else b for b in blocks(page)]
    run_python("\n".join(script), cwd=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
