import hashlib
import io
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from spkframe import SpkframeError
from spkframe.corpora import load_corpus
from spkframe_corpora import librispeech

FILES = ("LibriSpeech/dev-clean/19/198/19-198-0.flac", "LibriSpeech/dev-clean/26/4/26-4-0.flac")


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Serves an archive of the given names on loopback. Gives the paths that were requested."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    def write(*names):
        with tarfile.open(tmp_path / "dev-clean.tar.gz", "w:gz") as archive:
            for name in names:
                member = tarfile.TarInfo(name)
                member.size = 4
                archive.addfile(member, io.BytesIO(b"fLaC"))
        checksum = hashlib.md5((tmp_path / "dev-clean.tar.gz").read_bytes()).hexdigest()
        monkeypatch.setitem(librispeech.MD5, "dev-clean", checksum)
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
