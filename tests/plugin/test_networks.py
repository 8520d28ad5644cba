import csv
import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import typer
from typer.testing import CliRunner

from file_server import serving
from spkframe.cli.models import models
from spkframe.plugin import Network, SpkframeError
from spkframe.plugin import networks as fetching

WEIGHTS, PATH = bytes(range(256)) * 400, "/someone/nets/resolve/abc/tiny.onnx"


class Tiny(Network):
    """A few bytes"""

    name = "tiny"
    address = f"https://huggingface.co{PATH}"
    sha256 = hashlib.sha256(WEIGHTS).hexdigest()
    size = len(WEIGHTS)
    licence = "MIT"


@pytest.fixture
def server(monkeypatch, tmp_path):
    with serving(monkeypatch, tmp_path / "cache") as server:
        server.files[PATH] = WEIGHTS
        yield server


def test_many_who_want_a_network_fetch_it_once(server, tmp_path, capsys):
    with ThreadPoolExecutor(3) as pool:
        files = set(pool.map(lambda _: Tiny.fetch(), range(3)))
    assert files == {tmp_path / "cache/downloads/tiny.onnx"}
    assert Tiny.find().read_bytes() == WEIGHTS
    assert server.asked == [PATH]
    printed = capsys.readouterr()
    assert "Downloading tiny.onnx" in printed.err and not printed.out


def test_the_users_folder_comes_first_and_needs_no_sum(server, tmp_path, monkeypatch):
    Tiny.fetch()
    (tmp_path / "tiny.onnx").write_text("another export")
    monkeypatch.setenv("SPKFRAME_MODELS", str(tmp_path))
    assert Tiny.fetch() == tmp_path / "tiny.onnx"


def test_offline_nothing_is_asked(server, monkeypatch):
    monkeypatch.setenv("SPKFRAME_OFFLINE", "1")
    with pytest.raises(SpkframeError, match=r"SPKFRAME_OFFLINE.*models --get tiny"):
        Tiny.fetch()
    assert not server.asked


@pytest.mark.parametrize("cause", ["checksum", "404", "IncompleteRead", "no answer"])
def test_a_failed_download_says_why_in_one_line_and_can_be_repeated(server, monkeypatch, cause):
    with monkeypatch.context() as patch:
        if cause == "IncompleteRead":
            server.broken.add(PATH)
        elif cause == "no answer":
            patch.setattr(fetching, "ANSWER_SECONDS", 0.2)
            server.awake.clear()
        else:
            server.files[PATH] = WEIGHTS[::-1] if cause == "checksum" else None
        with pytest.raises(SpkframeError, match=cause) as raised:
            Tiny.fetch()
    assert "\n" not in str(raised.value)
    assert Tiny.find() is None
    server.files[PATH], server.broken = WEIGHTS, set()
    server.awake.set()
    assert Tiny.fetch().read_bytes() == WEIGHTS


def test_the_command_lists_and_fetches(server, register):
    register(Tiny)
    app = typer.Typer()
    app.command()(models)

    def printed(*arguments):
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    paths = {each["name"]: each["path"] for each in json.loads(printed("--json"))}
    assert paths == {"campplus": None, "silero": None, "tiny": None}
    assert not server.asked
    assert "A few bytes" in printed("--get", "tiny")
    assert [*csv.DictReader(printed("--csv").splitlines())][-1]["path"] == str(Tiny.find())
    with pytest.raises(SpkframeError, match="Did you mean 'campplus'"):
        printed("--get", "camplus")
