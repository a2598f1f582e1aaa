import io
import os
import shutil
import stat
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from svmlab import SVC, load
from svmlab.cli import main
from svmlab.errors import InputError
from svmlab.files import atomic_write
from tests.support import ROOT, SAMPLE, blobs, refusal

QUICK = "evaluation.plots=[]"
PREDICT = "predict m.npz x.csv --output"


@pytest.fixture(autouse=True)
def model_and_rows():
    shutil.copy(ROOT / "tests" / "formats" / "samples" / "version_1.npz", "m.npz")
    shutil.copy(SAMPLE, "x.csv")


def contents():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def test_no_command_replaces_an_input_or_a_file_of_another_kind(svmlab):
    svmlab(f"train data=iris {QUICK}")
    np.savez("iris.npz", X=np.eye(3), y=[0, 1, 2])
    Image.new("L", (4, 4)).save("photo.png")
    Path("guesses.csv").write_text("id,prediction,checked_by\n1,a,b\n")
    for name in ("a.onnx", "a.model", "b.model.range", "c.model.labels", "a.svg", "a.pdf"):
        Path(name).write_text("my notes\n")
    Path("link.csv").symlink_to("x.csv")
    svmlab(f"{PREDICT} earlier.csv")
    os.link("earlier.csv", "same.csv")
    before = contents()
    for command in (
        *(
            f"export latest {name}"
            for name in ["iris.npz", "a.onnx", "a.model", "b.model", "c.model"]
        ),
        "export m.npz ./m.npz",
        *(
            f"{PREDICT} {name}"
            for name in ["m.npz", "x.csv", "link.csv", "new/../x.csv", "guesses.csv"]
        ),
        "predict m.npz earlier.csv --output same.csv",
        "compare --csv x.csv",
        "compare --csv earlier.csv",
        *(f"compare --csv new.csv --chart {name}" for name in ("photo.png", "a.svg", "a.pdf")),
    ):
        assert "would replace" in refusal(svmlab(command)), command
    assert "is a folder" in refusal(svmlab(f"{PREDICT} mlruns"))
    for model in (load("latest"), SVC().fit(*blobs())):
        with pytest.raises(InputError, match="not an svmlab model"):
            model.save("iris.npz")
    assert contents() == before


def test_an_earlier_output_or_an_empty_file_is_replaced(svmlab):
    svmlab(f"train data=iris {QUICK}")
    Path("out.csv").touch()
    for command in (
        *(f"export latest a.{ending}" for ending in ("npz", "onnx", "model")),
        *(f"compare --csv board.csv --chart a.{ending}" for ending in ("png", "svg", "pdf")),
        f"{PREDICT} out.csv",
        f"{PREDICT} out.csv --id id --probabilities",
    ):
        assert [svmlab(command).status for _ in range(2)] == [0, 0], command
    for header in ('"a, ""b""",prediction,"probability_x,y",probability_z', "prediction,score"):
        Path("out.csv").write_text(f"{header}\n")
        assert svmlab(f"{PREDICT} out.csv").status == 0


def test_links_are_written_through_and_the_mode_is_kept(svmlab):
    expected = svmlab("predict m.npz x.csv").out
    Path("private.csv").touch(0o600)
    Path("link.csv").symlink_to("private.csv")
    assert svmlab(f"{PREDICT} link.csv").status == 0
    assert (Path("link.csv").is_symlink(), Path("private.csv").read_text()) == (True, expected)
    assert stat.S_IMODE(Path("private.csv").stat().st_mode) == 0o600
    os.link("private.csv", "twin.csv")
    svmlab(f"{PREDICT} twin.csv --id id")
    assert Path("private.csv").read_text().startswith("id,prediction\n")
    Path("loop.csv").symlink_to("loop.csv")
    assert "symbolic links" in refusal(svmlab(f"{PREDICT} loop.csv"))


def test_a_private_file_is_private_while_it_is_written():
    Path("private").touch(0o600)
    with atomic_write(Path("private")) as draft:
        assert stat.S_IMODE(os.fstat(draft.fileno()).st_mode) == 0o600


def test_pipes_and_open_descriptors_are_written_to(svmlab):
    expected = svmlab("predict m.npz x.csv").out
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        assert svmlab(f"{PREDICT} pipe").status == 0
        assert (reader.read(), Path("pipe").is_fifo()) == (expected, True)
    with Path("log").open("a") as log:
        print("so far", file=log, flush=True)
        svmlab(f"{PREDICT} /dev/fd/{log.fileno()}")
    assert Path("log").read_text() == f"so far\n{expected}"
    Path("stdout").symlink_to("/dev/stdout")  # a fault would then replace only this link
    assert svmlab(f"{PREDICT} stdout").out == expected


def test_every_command_finishes_when_the_terminal_lacks_a_letter(store, monkeypatch):
    rows = pd.read_csv(SAMPLE).select_dtypes("number").assign(owoc=["jabłko", "śliwka"] * 120)
    rows.to_csv("jabłka.csv", index=False)
    for command, status, expected in (
        (f"train data.path=jabłka.csv {QUICK}", 0, rb"jab\u0142ko"),
        (f"tune data.path=jabłka.csv tune.C=[1] tune.gamma=[1] {QUICK}", 0, rb"jab\u0142ko"),
        (f"train -m data.path=jabłka.csv,x.csv {QUICK}", 0, rb"jab\u0142ka.csv"),
        ("compare", 0, rb"jab\u0142ka.csv"),
        ("export latest jabłko.npz", 0, rb"jab\u0142ko.npz"),
        ("train data.path=jabłka.csv data.classes=[gruszka]", 2, rb"jab\u0142ko"),
        (f"train data.path=jabłka.csv {QUICK}", 0, b""),
        ("predict latest jabłka.csv", 0, "jabłko".encode()),
    ):
        terminal = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
        monkeypatch.setattr(sys, "stdout", terminal)
        monkeypatch.setattr(sys, "stderr", terminal)
        assert main(command.split()) == status, command
        assert expected in terminal.buffer.getvalue(), command
