"""A download goes on from where it stopped, and follows the hub's variables."""

import hashlib
import random
import signal
import subprocess
import sys
import time

import pytest

from file_server import file_server, serving
from spkframe.plugin import SpkframeError, download, downloads

CONTENT, OTHER = random.Random(0).randbytes(1 << 21), random.Random(1).randbytes(1 << 21)
SHA256 = hashlib.sha256(CONTENT).hexdigest()
HALF = len(CONTENT) // 2
AT_HUB = "https://huggingface.co/file"


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setattr(downloads, "FIRST_PAUSE_SECONDS", 0)
    with serving(monkeypatch, tmp_path) as server:
        server.files["/file"], server.gives_ranges = CONTENT, True
        yield server


def fetched(sha256=SHA256, address=AT_HUB, name="file"):
    return download(address, name, sha256).read_bytes()


def sent(server, header):
    return [headers.get(header) for headers in server.headers]


def fail_halfway(server, sha256=SHA256):
    server.mishaps = ["cut", 404]
    with pytest.raises(SpkframeError, match="404"):
        fetched(sha256)
    server.headers.clear()


@pytest.mark.parametrize("mishap", ["cut", "stall"])
def test_only_the_rest_is_asked_for(server, monkeypatch, tmp_path, mishap):
    monkeypatch.setattr(downloads, "STALL_SECONDS", 1)
    server.mishaps = [mishap]
    assert fetched() == CONTENT
    assert sent(server, "Range") == [None, f"bytes={HALF}-"]
    assert {path.name for path in (tmp_path / "downloads").iterdir()} <= {"file", ".file.lock"}


def test_a_download_that_keeps_gaining_is_not_given_up(server):
    server.mishaps = ["cut"] * (downloads.ATTEMPTS + 2)
    assert fetched() == CONTENT


def test_a_file_that_is_always_wrong_is_given_up(server):
    server.files["/file"], server.mishaps = OTHER, ["cut", None] * 20
    with pytest.raises(SpkframeError, match="checksum"):
        fetched()
    assert len(server.asked) == downloads.ATTEMPTS


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_the_next_process_goes_on(server, tmp_path, stop):
    server.mishaps = ["stall"]
    code = (
        # A shell's background job inherits an ignored SIGINT.
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"from spkframe.plugin import download; download({AT_HUB!r}, 'file', {SHA256!r})"
    )
    partial, deadline = tmp_path / "downloads/.file.partial", time.monotonic() + 60
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        while time.monotonic() < deadline and not (partial.exists() and partial.stat().st_size):
            time.sleep(0.01)
        process.send_signal(stop)
    kept = partial.stat().st_size
    assert fetched() == CONTENT
    assert sent(server, "Range") == [None, f"bytes={kept}-"]


def test_a_server_that_ignores_the_range_sends_it_all(server):
    fail_halfway(server)
    server.gives_ranges = False
    assert fetched() == CONTENT
    assert sent(server, "Range") == [f"bytes={HALF}-"]


@pytest.mark.parametrize(
    ("mishap", "second_range"),
    [("wrong part", None), (416, None), (501, None), ("short part", f"bytes={HALF + 1000}-")],
)
@pytest.mark.parametrize("sha256", [SHA256, None], ids=["checksum", "none"])
def test_an_odd_answer_to_a_range_spoils_nothing(server, mishap, second_range, sha256):
    server.gives_versions = True
    fail_halfway(server, sha256)
    server.mishaps = [mishap]
    assert fetched(sha256) == CONTENT
    assert sent(server, "Range") == [f"bytes={HALF}-", second_range]


def test_a_whole_file_that_was_not_yet_renamed_is_not_fetched_again(server, put):
    put("downloads/.file.partial", CONTENT)
    assert fetched() == CONTENT
    assert sent(server, "Range") == [f"bytes={len(CONTENT)}-"]


@pytest.mark.parametrize("known_by", ["checksum", "version", "nothing"])
@pytest.mark.parametrize("earlier", [OTHER, OTHER * 3], ids=["same size", "longer"])
def test_parts_of_two_files_are_never_joined(server, known_by, earlier):
    sha256 = SHA256 if known_by == "checksum" else None
    server.files["/file"], server.gives_versions = earlier, known_by == "version"
    fail_halfway(server, sha256)
    server.files["/file"] = CONTENT
    assert fetched(sha256) == CONTENT


def test_the_token_goes_to_the_hub_alone(server, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_secret\n")
    with file_server() as storage:
        storage.files["/file"] = CONTENT
        server.files = {"/file": "/renamed", "/renamed": f"{storage.address}/file"}
        assert fetched() == fetched(address=f"{storage.address}/file", name="direct") == CONTENT
    assert sent(server, "Authorization") == ["Bearer hf_secret"] * 2
    assert sent(storage, "Authorization") == [None] * 2


def test_an_expired_token_does_not_keep_a_public_file_away(server, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_expired")
    server.mishaps = [401]
    assert fetched() == CONTENT
    assert sent(server, "Authorization") == ["Bearer hf_expired", None]


@pytest.mark.parametrize("token", ["", "hf_secret", "hf_secret\n你"])
def test_a_refusal_names_the_variable_and_never_the_token(server, monkeypatch, token):
    monkeypatch.setenv("HF_TOKEN", token)
    server.mishaps = [401, 401]
    with pytest.raises(SpkframeError, match=r"401.*HF_TOKEN") as refusal:
        fetched()
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("value", ["1", "true", "ON", "Yes"])
def test_the_hub_can_be_offline_alone(server, monkeypatch, value):
    monkeypatch.setenv("HF_HUB_OFFLINE", "false")
    fetched(name="earlier")
    monkeypatch.setenv("HF_HUB_OFFLINE", value)
    with pytest.raises(SpkframeError, match="HF_HUB_OFFLINE is set"):
        fetched()
    assert fetched(name="earlier") == CONTENT and len(server.asked) == 1
    with file_server() as elsewhere:
        elsewhere.files["/file"] = CONTENT
        assert fetched(address=f"{elsewhere.address}/file") == CONTENT
