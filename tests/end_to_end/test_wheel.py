import os
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.support import ROOT


def test_the_wheel_holds_its_configs_and_works_outside_the_checkout(folder):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder],
        cwd=ROOT,
        check=True,
    )
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall("site")
    program = "import svmlab.cli as cli; print(cli.__file__); cli.console()"
    command = [
        sys.executable,
        "-c",
        program,
        "train",
        "data=iris",
        "backend=primal",
        "evaluation=minimal",
    ]
    out = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": "site"}, text=True)
    assert Path(out.splitlines()[0]).resolve().is_relative_to(folder / "site")
    assert "accuracy" in out
