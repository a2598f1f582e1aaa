from pathlib import Path

import pytest
import yaml

from svmlab.errors import redact
from svmlab.pipeline import record
from svmlab.pipeline.config import Job
from tests.support import free_port, refusal, runs_of


@pytest.mark.parametrize(
    "password", ["hunter2", "a/b", "a@b", "a#b", "a:b", "80/a?b@c#d", "a b@c", "a'\"b", "a%2Fb"]
)
def test_a_password_is_hidden_whatever_it_holds(password):
    said = redact(f"the store http://me:{password}@host:5000/context failed; ask me@home")
    assert said == "the store http://***@host:5000/context failed; ask me@home"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://t0ken@host/a", "https://***@host/a"),
        ("db://me@corp:a/b@host", "db://***@host"),
        ("'http://host?access_token=a/b'", "'http://host?access_token=***'"),
        ("s3://b?a=1&X-Amz-Signature=c&apiKey=d", "s3://b?a=1&X-Amz-Signature=***&apiKey=***"),
        ("db://host?Driver=x;PWD=a;b (refused)", "db://host?Driver=x;PWD=*** (refused)"),
        ("http://host:80?client_secret=a@b", "http://***"),
        ("http://me:a?token=b@host", "http://***"),
    ],
)
def test_other_credentials_are_hidden(text, expected):
    assert redact(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "sqlite:////home/me@corp/runs.db?timeout=60",
        "models:/fruit@live",
        "http://host:5000 has no models:/fruit@live",
        "http://[::1]:5000/a@b",
    ],
)
def test_text_without_credentials_is_left(text):
    assert redact(text) == text


def test_a_logged_config_has_no_secret_and_is_still_yaml(folder):
    uri = f"db://me:{'long secret ' * 12}#: x@host?token=secret"
    config = {"data": {"mirrors": [uri]}, "C": 1}
    record.write_config(folder, Job("train", config, {}, {"data.mirrors": [uri]}))
    assert "secret" not in Path("overrides.yaml").read_text()
    assert yaml.safe_load(Path("config.yaml").read_text()) == {
        "data": {"mirrors": ["db://***@host?token=***"]},
        "C": 1,
    }


def test_no_secret_reaches_the_terminal_or_the_store(svmlab, store, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    host = f"127.0.0.1:{free_port()}"
    uri = f"http://me:hunter2/x@{host}/?access_token=hunter2"
    result = svmlab("train", "-m", "data=iris", f"data.label='{uri}',absent")
    assert "hunter2" not in result.out + result.err
    assert "http://***@" in str([run.data.params for run in runs_of(store)])
    assert not [p for p in Path().rglob("*") if p.is_file() and b"hunter2" in p.read_bytes()]

    for uri in (f"http://me:a@hunter2@{host}", f"http://{host}?access_token=hunter2"):
        assert "hunter2" not in refusal(svmlab("compare", "--tracking-uri", uri))
    monkeypatch.setenv("SVMLAB_DEBUG", "1")
    said = svmlab("compare", "--tracking-uri", uri).err
    assert "Traceback" in said
    assert "hunter2" not in said
