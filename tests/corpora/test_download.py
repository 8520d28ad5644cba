import hashlib
import io
import random
import tarfile
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from file_server import serving
from spkframe import SpkframeError
from spkframe.corpora import load_corpus
from spkframe_corpora import libri_cross, librispeech

FILES = ("LibriSpeech/dev-clean/19/198/19-198-0.flac", "LibriSpeech/dev-clean/26/4/26-4-0.flac")


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Serves an archive of the given names on loopback. Gives the paths that were requested."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    def write(*names, subset="dev-clean"):
        with tarfile.open(tmp_path / f"{subset}.tar.gz", "w:gz") as archive:
            for name in names:
                member = tarfile.TarInfo(name)
                member.size = 4
                archive.addfile(member, io.BytesIO(b"fLaC"))
        checksum = hashlib.md5((tmp_path / f"{subset}.tar.gz").read_bytes()).hexdigest()
        monkeypatch.setitem(librispeech.MD5, subset, checksum)
        return requests

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("SPKFRAME_LIBRISPEECH_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.delenv("SPKFRAME_OFFLINE")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("SPKFRAME_CACHE", str(tmp_path / "cache"))
        yield write
        server.shutdown()


def test_a_subset_downloads_once_with_progress_on_stderr(publish, capsys, tmp_path):
    requests = publish(*FILES)
    for _ in range(2):
        corpus = load_corpus("librispeech:dev-clean")
        assert [each.speaker for each in corpus.utterances] == ["19", "26"]
    assert requests == ["/dev-clean.tar.gz"]
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "100%" in printed.err
    assert not list((tmp_path / "cache").rglob("*.tar.gz"))


def test_a_wrong_checksum_keeps_nothing(publish, monkeypatch, tmp_path):
    publish(*FILES)
    monkeypatch.setitem(librispeech.MD5, "dev-clean", "0" * 32)
    with pytest.raises(SpkframeError, match="does not match its checksum"):
        load_corpus("librispeech:dev-clean")
    assert not list((tmp_path / "cache").rglob("*.flac"))


def test_an_archive_goes_on_from_where_an_earlier_command_stopped(monkeypatch, tmp_path):
    packed, audio = io.BytesIO(), random.Random(0).randbytes(200_000)
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        member = tarfile.TarInfo(FILES[0])
        member.size = len(audio)
        archive.addfile(member, io.BytesIO(audio))
    monkeypatch.setitem(librispeech.MD5, "dev-clean", hashlib.md5(packed.getvalue()).hexdigest())
    with serving(monkeypatch, tmp_path) as server:
        monkeypatch.setenv("SPKFRAME_LIBRISPEECH_URL", server.address)
        server.files["/dev-clean.tar.gz"] = packed.getvalue()
        server.gives_ranges, server.mishaps = True, ["cut", 404]
        with pytest.raises(SpkframeError, match="404"):
            load_corpus("librispeech:dev-clean")
        (utterance,) = load_corpus("librispeech:dev-clean").utterances
    assert utterance.recording.path.read_bytes() == audio
    assert ["Range" in headers for headers in server.headers] == [False, True, True]


def test_interrupted_unpacking_resumes_without_a_second_download(publish, monkeypatch):
    requests = publish(*FILES)

    def interrupt(*_):
        raise KeyboardInterrupt

    unpack = tarfile.TarFile.extractall
    with monkeypatch.context() as patch:
        patch.setattr(tarfile.TarFile, "extractall", lambda *given: interrupt(unpack(*given)))
        with pytest.raises(KeyboardInterrupt):
            load_corpus("librispeech:dev-clean")
    assert len(load_corpus("librispeech:dev-clean").utterances) == 2
    assert len(requests) == 1


@pytest.mark.skipif(not hasattr(tarfile, "data_filter"), reason="it needs Python 3.11.4")
def test_an_archive_cannot_write_outside_its_folder(publish, tmp_path):
    publish(*FILES, "../escaped")
    with pytest.raises(SpkframeError, match="outside the destination"):
        load_corpus("librispeech:dev-clean")
    assert not list(tmp_path.rglob("escaped"))


def test_offline_asks_for_nothing_and_still_uses_an_earlier_download(publish, monkeypatch):
    requests = publish(*FILES)
    load_corpus("librispeech:dev-clean")
    monkeypatch.setenv("SPKFRAME_OFFLINE", "1")
    assert len(load_corpus("librispeech:dev-clean").utterances) == 2
    with pytest.raises(SpkframeError, match="SPKFRAME_OFFLINE is set"):
        load_corpus("librispeech:dev-other")
    assert requests == ["/dev-clean.tar.gz"]


def test_a_failed_download_and_a_misspelt_subset_name_the_remedy(publish):
    with pytest.raises(SpkframeError, match=r"404.*give its folder"):
        load_corpus("librispeech:dev-other")
    with pytest.raises(SpkframeError, match="Did you mean 'dev-clean'"):
        load_corpus("librispeech:devclean")


@pytest.fixture
def cross(publish, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for subset in libri_cross.SUBSETS:
        requests = publish(f"LibriSpeech/{subset}/1/2/1-2-0000.flac", subset=subset)
    return requests


def test_libri_cross_says_first_what_it_still_has_to_download(cross, caplog, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("SPKFRAME_OFFLINE", "1")
        with pytest.raises(SpkframeError, match="SPKFRAME_OFFLINE"):
            load_corpus("libri-cross")
    assert "7.0 GB" in caplog.text and not cross
    load_corpus("librispeech:dev-clean")
    caplog.clear()
    for _ in range(2):
        trials = load_corpus("libri-cross").trials
        assert (trials.target.shape, trials.target.sum()) == ((59, 1618), 1391)
    (message,) = caplog.messages
    assert "6.7 GB" in message and "dev-clean" not in message
    assert cross == [f"/{subset}.tar.gz" for subset in libri_cross.SUBSETS]


def test_libri_cross_is_the_split_of_our_figures(cross, speech):
    built, ours = load_corpus("libri-cross"), load_corpus(speech / "libri-cross")
    for one, other in zip(built.utterances, ours.utterances, strict=True):
        assert replace(one, recording=other.recording) == other
        assert one.recording.path.parts[-5:] == other.recording.path.with_suffix(".flac").parts[-5:]
    assert (built.name, built.models, built.costs) == (ours.name, ours.models, ours.costs)
    np.testing.assert_equal(vars(built.trials), vars(ours.trials))


def test_a_folder_named_libri_cross_is_read_instead(cross, tmp_path):
    (tmp_path / "libri-cross/ann").mkdir(parents=True)
    (tmp_path / "libri-cross/ann/a.wav").touch()
    assert [each.speaker for each in load_corpus("libri-cross").utterances] == ["ann"]
    assert not cross
