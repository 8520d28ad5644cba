"""An archive and its audio on the disk: changed, converted, interrupted and moved."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

from library_support import voice, write
from made_up_archives import cast
from spkframe import Archive, SpkframeError, Turns
from spkframe.audio import AudioFile
from spkframe.conversations.archive.adding.indexing import Indexer
from spkframe.conversations.archive.store import ArchiveStore
from spkframe.conversations.sound import Listener, Sound

TITLE_TAG = b"ID3\4\0\0\0\0\0\x0cTIT2\0\0\0\2\0\0\3x"


def test_a_sound_is_known_through_coding_but_not_after_cutting(tmp_path):
    samples, rate = voice(0, 0, 10)
    known = Listener(AudioFile(write(tmp_path / "a.wav", (samples, rate)))).sound

    def hears(name, changed):
        soundfile.write(tmp_path / name, changed, rate)
        return Listener(AudioFile(tmp_path / name)).hears(known)

    assert hears("b.mp3", samples) and hears("b.ogg", samples) and hears("b.flac", samples / 3)
    assert hears("b.wav", np.roll(samples, rate // 10))
    assert not hears("b.wav", np.roll(samples, rate))
    assert not hears("b.wav", samples[rate // 2 :])
    assert not hears("b.wav", voice(1, 0, 10)[0][: len(samples)])


def test_swapped_sides_are_another_sound_only_for_turns_with_sides(tmp_path):
    sides = np.column_stack([voice(number, 0, 4)[0][:60_000] for number in (0, 1)])
    soundfile.write(tmp_path / "a.wav", sides, 16_000)
    soundfile.write(tmp_path / "b.wav", sides[:, ::-1], 16_000)
    known, swapped = Listener(AudioFile(tmp_path / "a.wav")).sound, AudioFile(tmp_path / "b.wav")
    assert Listener(swapped).hears(known) and not Listener(swapped).hears(known, has_sides=True)


def test_a_tag_or_a_conversion_brings_back_nobody(archive, record):
    soundfile.write("a.mp3", *soundfile.read(record("a", 0, 1)))
    archive.add("a.mp3")
    archive.rename("person 1", "Ann")
    archive.remove("person 2")
    Path("a.mp3").write_bytes(TITLE_TAG + Path("a.mp3").read_bytes())
    assert Turns(archive.path).save_clips("clips")
    Path("a.wav").rename("other.wav")
    assert archive.add("a.mp3", "other.wav").known == ["a.mp3", "other.wav"]
    assert cast(archive) == {"a": ["Ann"]}


def test_changed_audio_is_refused_with_the_remedy(archive, record, cli, put):
    archive.add(record("a", 0, 1))
    held = archive.diarizations()[0]
    Turns(archive.path).save("old.csv")
    samples, rate = soundfile.read("a.wav")
    soundfile.write("a.wav", np.roll(samples, 6 * rate), rate)
    put("a.srt", "1\n00:00:01,000 --> 00:00:05,000\nHello\n")
    for options in ("--clips c", "--out a.html", "--transcript a.srt", "--assign a 1 2 Ann"):
        code, _, message = cli("turns", "archive.h5", *options.split())
        assert code == 1 and "give this file to `spkframe index`" in message
    assert "has changed" in archive.add("old.csv").errors[0]
    with pytest.raises(SpkframeError, match="has changed"):
        held.save("a.html")
    assert not Path("c").exists() and not Path("a.html").exists()
    archive.add("a.wav")
    assert cli("turns", "archive.h5", "--recording", "a.wav", "--clips", "c")[0] == 0
    assert "before that was changed" in archive.add("old.csv").errors[0]


def test_a_calls_mix_keeps_its_withheld_time(archive, talk, put):
    sides = np.column_stack([talk((0, 6), (None, 6)), talk((None, 6), (1, 6))])
    soundfile.write("a.wav", sides, 16_000)
    archive.add(put("a.csv", "file,start,end,speaker,channel\na.wav,0,6,Ann,1\na.wav,6,12,Bob,2\n"))
    archive.remove("Bob")
    soundfile.write("mix.flac", sides.mean(axis=1), 16_000)
    archive.add("mix.flac")
    assert cast(archive)["mix"] == ["Ann"]


def test_a_removal_from_an_older_archive_holds_after_tagging(archive, record):
    soundfile.write("a.mp3", *soundfile.read(record("a", 0, 1)))
    archive.add("a.mp3")
    with archive.store.locked() as contents:
        ((key, known),) = contents.recordings.items()
        contents.recordings[key] = replace(known, sound=Sound(key, known.sound.seconds))
        archive.store.write(contents)
    archive.remove("person 2")
    Path("a.mp3").write_bytes(TITLE_TAG + Path("a.mp3").read_bytes())
    assert archive.add("a.mp3").known == ["a.mp3"]


@pytest.fixture
def stopped(archive, record, monkeypatch):
    """Indexes four recordings, and is stopped during the last."""

    def index(is_killed):
        diarized = Indexer._diarized

        def until_d(indexer, audio):
            if "d" in str(audio):
                raise KeyboardInterrupt
            return diarized(indexer, audio)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Indexer, "_diarized", until_d)
            if is_killed:
                patch.setattr(Indexer, "finish", lambda _: None)
            archive.add(record(name, n % 2) for n, name in enumerate("abcd"))

    return index


def test_after_ctrl_c_the_file_is_whole_and_was_written_twice(stopped, monkeypatch):
    write, writes = ArchiveStore.write, []
    monkeypatch.setattr(ArchiveStore, "write", lambda *a, **k: writes.append(write(*a, **k)))
    stopped(is_killed=False)
    assert len(writes) == 2 and not list(Path().glob(".*journal"))
    assert list(cast(Archive(shutil.move("archive.h5", "moved.h5")))) == ["a", "b", "c"]


def test_after_a_kill_any_command_takes_the_journal_in(stopped, cli, archive):
    stopped(is_killed=True)
    assert "2 recordings from its journal" in cli("turns", "archive.h5")[2]
    assert not list(Path().glob(".*journal")) and "killed" not in cli("turns", "archive.h5")[2]
    assert archive.add(".").added == ["d.wav"]
    assert cast(archive)["d"] == ["person 2"]


def test_after_a_kill_and_a_move_every_command_says_what_is_pending(stopped, cli):
    stopped(is_killed=True)
    shutil.move("archive.h5", "moved.h5")
    for _ in range(2):
        assert "recordings may be missing" in cli("turns", "moved.h5")[2]
    cli("index", "moved.h5", ".")
    assert "killed" not in cli("turns", "moved.h5")[2] and len(cast(Archive("moved.h5"))) == 4
