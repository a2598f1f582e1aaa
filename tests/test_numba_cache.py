"""Numba's cache, on a copy of the package with one more compiled loop."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from svmlab.runtime import numba_cache
from tests.support import ROOT

NOBODY = 65534
# Root's Python may be closed to others, so all that compiling imports is imported first.
GIVE_UP_ROOT = f"""
import os, numba
if os.geteuid() == 0:
    numba.njit(lambda: 0)()
    os.setgroups([]), os.setgid({NOBODY}), os.setuid({NOBODY})
"""
LOOP = """
from svmlab.runtime.compiled import compiled
from svmlab.inner import inner

@compiled
def outer():
    return inner()
"""
INNER = """
from svmlab.runtime.compiled import internal
from svmlab.constant import ANSWER

@internal
def inner():
    return ANSWER
"""
REPORT = "from svmlab.loop import outer; print(outer(), len(outer.stats.cache_hits))"


@pytest.fixture
def machine():
    """Site-packages and a temporary folder. Unlike pytest's folders, any user can reach them."""
    with tempfile.TemporaryDirectory() as name:
        root, package = Path(name), Path(name, "site", "svmlab")
        shutil.copytree(ROOT / "src/svmlab", package, ignore=shutil.ignore_patterns("__pycache__"))
        for module, text in {"loop": LOOP, "inner": INNER, "constant": "ANSWER = 1"}.items():
            (package / f"{module}.py").write_text(text)
        set_modes(root, 0o755)
        (root / "tmp").mkdir()
        (root / "tmp").chmod(0o1777)
        yield root


def set_modes(folder, mode):
    for path in [folder, *folder.rglob("*")]:
        path.chmod(mode)


def answer_and_hits(machine, program=REPORT):
    places = {"PYTHONPATH": machine / "site", "TMPDIR": machine / "tmp", "HOME": "/nonexistent"}
    places |= {"XDG_CACHE_HOME": "", "NUMBA_CACHE_DIR": ""}
    command = [sys.executable, "-B", "-c", program]
    return subprocess.check_output(command, env=os.environ | places, cwd=machine, text=True).split()


def test_the_cache_is_reused_until_any_compiled_source_changes(machine):
    assert answer_and_hits(machine) == ["1", "0"]
    (machine / "site/svmlab/cli/training.py").write_text("")
    assert answer_and_hits(machine) == ["1", "1"]
    (machine / "site/svmlab/constant.py").write_text("ANSWER = 2")
    assert answer_and_hits(machine) == ["2", "0"]


def test_a_user_with_no_home_compiles_from_read_only_site_packages(machine):
    set_modes(machine / "site", 0o555)
    assert answer_and_hits(machine, GIVE_UP_ROOT + REPORT) == ["1", "0"]
    assert answer_and_hits(machine, GIVE_UP_ROOT + REPORT) == ["1", "1"]

    (cache,) = (machine / "tmp").iterdir()
    cache.chmod(0o777)
    assert answer_and_hits(machine, GIVE_UP_ROOT + REPORT) == ["1", "0"]


@pytest.mark.parametrize("level", [0, 1, 2])
@pytest.mark.parametrize("fault", ["group", "world", "owner", "link"])
def test_a_folder_within_another_users_reach_is_not_used(
    machine, monkeypatch, caplog, level, fault
):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(machine / "chosen"))
    folder = numba_cache.cache_folder()
    part = [folder, *folder.parents][level]
    if fault == "owner":
        if os.geteuid():
            pytest.skip("only root can give a folder away")
        os.chown(part, NOBODY, NOBODY)
    elif fault == "link":
        (machine / "open").mkdir()
        (machine / "open").chmod(0o777)
        part.symlink_to(part.rename(machine / "open" / "moved"))
    else:
        part.chmod(0o770 if fault == "group" else 0o707)
    assert numba_cache.cache_folder() is None
    assert "NUMBA_CACHE_DIR" in caplog.text


def test_only_the_caches_that_were_used_last_are_kept(machine, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(machine / "chosen"))
    folder = numba_cache.cache_folder()
    for age in range(9):
        (folder.parent / str(age)).mkdir()
        os.utime(folder.parent / str(age), (100 - age, 100 - age))
    os.utime(folder, (0, 0))
    assert numba_cache.cache_folder() == folder
    assert {one.name for one in folder.parent.iterdir()} == {folder.name, "0", "1", "2"}
