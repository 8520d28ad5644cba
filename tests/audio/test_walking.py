import os

import pytest

from spkframe import AudioError
from spkframe.audio import AudioFile, walk


def below(root, paths):
    return [path.relative_to(root).as_posix() for path in paths]


def test_hidden_things_are_skipped_and_links_are_followed_once(make):
    hidden = ("in/.Trash/a.wav", "in/._b.wav", "in/__MACOSX/a.wav")
    root = make("in/b.WAV", "in/a b/1.wav", "in/a/2.flac", "out/1.wav", *hidden) / "in"
    (root / "linked").symlink_to(root.parent / "out")
    (root.parent / "out/back").symlink_to(root)
    (root / "self").symlink_to(root / "self")
    listing = walk(root)
    assert below(root, listing.audio) == ["a/2.flac", "a b/1.wav", "b.WAV", "linked/1.wav"]
    assert listing.files == list(listing.audio)


def test_a_hidden_folder_is_walked_if_it_is_the_one_given(make):
    assert len(walk(make(".calls/a.wav") / ".calls").audio) == 1


def test_audio_under_an_unknown_name_is_found(make):
    root = make("a.wav", "b.wav")
    (root / "a.wav").rename(root / "blob")
    (root / "b.wav").rename(root / "call 12.30.01")
    assert below(root, walk(root).audio) == ["blob", "call 12.30.01"]


def test_only_what_might_be_audio_is_passed_over(make, put):
    root = make("a.wav")
    for name in ("README", "utt2spk", "notes.TXT", "cover.jpg", "a.f0", "a.wav.pk", "Thumbs.db"):
        put(name, "words")
    for name in ("b.pcm", "c.msv", "d.zip"):
        put(name, bytes(range(256)))
    (root / "drive").symlink_to(root / "unplugged")
    os.mkfifo(root / "pipe")
    causes = {
        "b.pcm": "no header",
        "c.msv": "any format that can be read",
        "d.zip": "not audio",
        "drive": "no such file",
        "pipe": "a pipe",
    }
    listing = walk(root)
    assert below(root, listing.files) == ["a.wav", *causes]
    for name, cause in causes.items():
        with pytest.raises(AudioError, match=cause) as raised:
            _ = AudioFile(root / name).info
        assert listing.passed_over[root / name] == str(raised.value)


def test_a_locked_folder_is_named_and_stops_no_other(make, monkeypatch):
    root, scandir = make("ann/1.wav", "bob/1.wav"), os.scandir

    def locked(path):
        if path == root / "ann":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", locked)
        listing = walk(root)
    assert below(root, listing.audio) == ["bob/1.wav"]
    assert "Permission denied" in listing.passed_over[root / "ann"]
