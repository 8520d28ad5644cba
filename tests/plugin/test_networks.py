import csv
import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest
import typer
from typer.testing import CliRunner

import spkframe
from file_server import serving
from library_support import voice
from spkframe.cli.plugins import models
from spkframe.plugin import Network, NotOffered, SpkframeError, downloads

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


@pytest.fixture
def waits(monkeypatch):
    """The pauses between attempts, which then take no time."""
    seconds = []
    monkeypatch.setattr(time, "sleep", seconds.append)
    return seconds


@pytest.mark.parametrize("mishap", [408, 429, 500, 503, (503, "soon"), "cut", "unsized", "hang up"])
def test_a_passing_fault_is_tried_again(server, waits, mishap):
    server.mishaps = [mishap] * 3
    assert Tiny.fetch().read_bytes() == WEIGHTS
    assert waits == [0.5, 1, 2]


def test_retry_after_is_honoured_in_seconds_and_as_a_date(server, waits):
    server.mishaps = [(429, "7"), (503, formatdate(time.time() + 30, usegmt=True))]
    Tiny.fetch()
    assert waits == [7, pytest.approx(30, abs=5)]


@pytest.mark.parametrize(
    ("mishaps", "cause", "requests"),
    [
        ([404], "404", 1),
        ([503] * 4, "503", 4),
        (["cut"] * 4, "IncompleteRead", 4),
        ([(429, "3600")], "wait of 3600 s", 1),
        ([], "checksum", 1),
        ([], "timed out", 4),
    ],
)
def test_a_failed_download_says_why_in_one_line_and_can_be_repeated(
    server, monkeypatch, waits, mishaps, cause, requests
):
    server.mishaps = list(mishaps)
    with monkeypatch.context() as patch:
        if cause == "timed out":
            patch.setattr(downloads, "STALL_SECONDS", 0.1)
            server.awake.clear()
        elif cause == "checksum":
            server.files[PATH] = WEIGHTS[::-1]
        with pytest.raises(SpkframeError, match=cause) as raised:
            Tiny.fetch()
    assert not isinstance(raised.value, NotOffered)
    assert "\n" not in str(raised.value)
    assert (Tiny.find(), len(waits)) == (None, requests - 1)
    server.files[PATH] = WEIGHTS
    server.awake.set()
    assert Tiny.fetch().read_bytes() == WEIGHTS


@pytest.fixture
def networks_served(server, monkeypatch):
    for name in ("silero", "campplus", "resnet34"):
        monkeypatch.setattr(Network.named(name), "address", f"https://huggingface.co/{name}.onnx")


@pytest.mark.parametrize("missing", ["silero", "campplus"])
@pytest.mark.usefixtures("networks_served", "waits")
def test_a_busy_server_makes_no_library(server, tmp_path, monkeypatch, missing):
    monkeypatch.setenv("SPKFRAME_MODELS", str(tmp_path))
    if missing == "campplus":
        (tmp_path / "silero.onnx").touch()
    server.mishaps = [503] * 4
    with pytest.raises(SpkframeError, match=f"^The network '{missing}' did not arrive.*503"):
        spkframe.Library(tmp_path / "voices.h5").enroll("ann", voice(0))
    assert not (tmp_path / "voices.h5").exists()


@pytest.mark.parametrize("cause", ["403", "refused"])
@pytest.mark.usefixtures("networks_served")
def test_without_access_a_library_gets_the_built_in_system(server, monkeypatch, caplog, cause):
    server.mishaps = [403]
    with socket.socket() as unheard:
        if cause == "refused":
            unheard.bind(("127.0.0.1", 0))
            monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{unheard.getsockname()[1]}")
        assert spkframe.Library().enroll("ann", voice(0)).added
    assert "using 'everyday'" in caplog.text and cause in caplog.text


def test_two_networks_cannot_share_a_file(server, register):
    register(Tiny, type("Other", (Tiny,), {"name": "other", "sha256": "0" * 64}))
    with pytest.raises(SpkframeError, match="both kept as tiny"):
        Tiny.fetch()


@pytest.mark.parametrize("first", ["spkframe", "onnxruntime"])
def test_onnxruntime_records_nothing_unless_it_came_first(tmp_path, first):
    isolated = ["unshare", "-rn"]  # With no network, so that a failure sends nothing.
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("it needs `unshare` to run without a network")
    # onnxruntime also keeps quiet where variables show that it is under test.
    env = {name: os.environ.get(name, "") for name in ("PATH", "PYTHONPATH")}
    env |= dict.fromkeys(("HOME", "XDG_CACHE_HOME", "TMPDIR"), str(tmp_path))
    command = [*isolated, sys.executable, "-c", f"import {first}, spkframe, onnxruntime"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    if first == "spkframe":
        assert not done.stderr and not list(tmp_path.iterdir())
    else:
        assert "Import spkframe first" in done.stderr


def test_the_command_lists_and_fetches(server, register):
    register(Tiny)
    app = typer.Typer()
    app.command()(models)

    def printed(*arguments):
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    paths = {network["name"]: network["path"] for network in json.loads(printed("--json"))}
    assert paths == dict.fromkeys(
        ["campplus", "pyannote_segmentation", "resnet34", "silero", "tiny"]
    )
    assert not server.asked
    assert "A few bytes" in printed("--get", "tiny")
    assert [*csv.DictReader(printed("--csv").splitlines())][-1]["path"] == str(Tiny.find())
    with pytest.raises(SpkframeError, match="Did you mean 'campplus'"):
        printed("--get", "camplus")
    with pytest.raises(SpkframeError, match="--json and --csv"):
        printed("--json", "--csv")
