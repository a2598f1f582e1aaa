from pathlib import Path

import pytest
import yaml

from svmlab.config.composer import Composer, Job
from svmlab.config.plan import single_job
from svmlab.errors import redact
from svmlab.report.artifacts import write_config
from svmlab.report.parameters import parameters, run_name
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
    write_config(folder, Job("train", config, {}, {"data.mirrors": [uri]}))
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


@pytest.mark.parametrize(
    "uri",
    [
        "a:hunter2@HOST",
        "me:hunter2@HOST",
        "//me:hunter2@HOST",
        "hunter2@HOST",
        "http:/me:hunter2@HOST",
        "http:me:hunter2@HOST",
        "HOST?jwt=hunter2",
        "HOST",
    ],
)
def test_a_mistyped_address_is_refused_without_its_password(svmlab, uri):
    uri = uri.replace("HOST", f"127.0.0.1:{free_port()}")
    said = refusal(svmlab(f"train data=iris tracking.uri={uri}"))
    assert "http://HOST:PORT" in said
    assert "hunter2" not in said
    assert [path.name for path in Path().iterdir()] == ["mlruns"]


def test_a_web_addresses_query_is_hidden_whatever_its_names():
    assert redact("'https://host/a?t=hunter2&u=b' failed") == "'https://host/a?t=***' failed"


@pytest.mark.parametrize("typed", [[], ["login.word=hunter2b"], ["login={word:hunter2b}"]])
def test_a_key_from_which_a_password_is_interpolated_is_hidden(svmlab, typed):
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/context.yaml").write_text(
        "# @package _global_\nlogin: {word: hunter2, both: 'me:${.word}'}\nscale: 3\nC: ${scale}\n"
        "tracking: {uri: 'http://${login.both}@127.0.0.1:1'}"
    )
    words = ["experiment=context", *typed]
    for flags in ("--cfg", "--cfg all --resolve", "--info config"):
        shown = svmlab("train", "-cd", "mine", *words, *flags.split()).out
        assert "scale: 3" in shown
        assert "hunter2" not in shown
    job = single_job("train", words, Composer(Path("mine")))
    assert job.config["tracking"]["uri"].startswith("http://me:hunter2")
    write_config(Path(), job)
    logged = [path.read_text() for path in Path().glob("*.yaml")]
    assert "hunter2" not in str([logged, parameters(job), run_name(job)])
