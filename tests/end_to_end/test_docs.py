"""The manual's commands and programs, run as written. Blocks marked `text` are not run."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python|yaml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
NEVER_END = ("svmlab ui", "svmlab serve")  # test_servers.py runs these


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_a_page_works_from_top_to_bottom(svmlab, page):
    shutil.copytree(
        ROOT / "data", "data", ignore=shutil.ignore_patterns("*.npy", "openml", "bench")
    )
    targets = re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    for language, block in BLOCK.findall(page.read_text()):
        if named := re.match(r"# (\S+\.(?:py|yaml))\n", block):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(block)
        elif language == "python":
            Path("example.py").write_text(block)
            runpy.run_path("example.py")
        for line in block.splitlines() if language == "sh" else ():
            program, *words = shlex.split(line, comments=True) or [""]
            if program == "make":
                assert words[0] in targets
            elif program == "svmlab" and not line.startswith(NEVER_END):
                result = svmlab(*words)
                assert result.status == 0, (line, result.err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
