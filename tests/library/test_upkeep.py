"""Correcting, removing and rebuilding what a library holds."""

import copy
import json
import re
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from formula_voices import formula_voice
from library_support import QUICK, RATE, recipe, voice, write
from spkframe import Corpus, Library, SpkframeError, Utterance
from spkframe.audio import AudioFile
from spkframe.plugin import ReadySystem
from spkframe.plugin.registry import Registration, registry
from spkframe.recipe import load_recipe, save_system

STORED = Path(__file__).parent / "stored"
JOINT = QUICK.replace('"mgm"', '"lvq"') + "lvq = { codewords = 8, steps_per_codeword = 5 }"


def held(library):
    return {each.name: round(each.seconds, 1) for each in Library(library).speakers()}


def turns(name, *rows, file="talk.wav"):
    lines = ["file,start,end,speaker,channel", *(f"{file},{row}" for row in rows)]
    Path(name).write_text("\n".join(line + "," * (4 - line.count(",")) for line in lines))
    return name


@pytest.fixture
def enroll(cli, tmp_path):
    """Enrols with a cheap system, beside a conversation and a two-sided call of 12 s each."""
    first, second, silence = voice(0, 0, 6)[0], voice(1, 0, 6)[0], np.zeros(6 * RATE)
    write(tmp_path / "talk.wav", (np.r_[first, second], RATE))
    write(tmp_path / "call.wav", (np.c_[np.r_[first, silence], np.r_[silence, second]], RATE))
    system = recipe(tmp_path)
    return lambda library, *rest: cli("enroll", library, "--recipe", system, *rest)


@pytest.mark.parametrize(
    ("earlier", "later", "expected"),
    [
        (["0,6,ann", "6,12,bob"], ["0,6,bob", "6,12,ann"], None),
        (["0,6,x", "6,12,y"], ["0,5.8,ann", "6.2,12,bob"], None),
        (["0,8,ann", "8,12,bob"], ["0,6,ann", "6,12,bob"], None),
        (["0,6,ann", "8,12,ann"], ["0,6,ann"], None),
        (["0,6,ann", "8,12,ann"], ["8,12,bob"], ["0,6,ann", "8,12,bob"]),
        ("ann", ["0,6,ann", "6,12,bob"], None),
        ("carl", ["0,5,ann", "7,12,bob"], None),
        ("ann", ["6,12,bob"], ["0,6,ann", "6,12,bob"]),
        (["0,6,ann", "6,12,bob"], "carl", None),
    ],
)
def test_later_labels_replace_earlier_ones(enroll, earlier, later, expected):
    def label(library, rows):
        whole = ["--name", rows, "--force", "talk.wav"]
        code, _, messages = enroll(
            library, *whole if isinstance(rows, str) else [turns("t.csv", *rows)]
        )
        assert code == 0, messages
        return messages

    label("l.h5", earlier)
    assert "replace" in label("l.h5", later)
    label("fresh.h5", expected or later)
    assert held("l.h5") == held("fresh.h5")
    corrected, fresh = (Library(name).identify(voice(0, 9)) for name in ("l.h5", "fresh.h5"))
    assert corrected.scores == fresh.scores


def test_other_turns_and_channels_replace_nothing(enroll):
    for rows in (["0,3,ann"], ["3,6,ann"], ["6,12,bob"]):
        assert "replace" not in enroll("l.h5", turns("t.csv", *rows))[2]
    for channel, name in enumerate(("carl", "dan"), 1):
        assert enroll("l.h5", "--name", name, "--channel", channel, "call.wav")[0] == 0
    assert [each.recordings for each in Library("l.h5").speakers()] == [2, 1, 1, 1]


def test_a_diarizers_label_holds_for_one_recording(enroll, tmp_path):
    write(tmp_path / "tue.wav", voice(2))
    for file in ("talk", "tue", "tue"):
        Path("t.rttm").write_text(f"SPEAKER {file} 1 0 4 <NA> <NA> SPEAKER_00 <NA> <NA>")
        assert enroll("l.h5", "t.rttm")[0] == 0
    assert list(held("l.h5")) == ["SPEAKER_00", "SPEAKER_00 of tue"]


@pytest.mark.parametrize("force", [[], ["--force"]])
def test_a_call_is_not_enrolled_as_a_mix(enroll, force):
    code, _, messages = enroll("l.h5", "--name", "ann", "call.wav", *force)
    assert (code, "--channel" in messages) == (1, True)
    enroll("found.h5", turns("t.csv", "0,7,ann", file="call.wav"), *force)
    enroll("given.h5", turns("t.csv", "0,7,ann,A", file="call.wav"))
    enroll("mono.h5", "--name", "ann", "--channel", 1, "call.wav")
    found, given, mono = (
        Library(f"{n}.h5").identify(voice(0, 9)).score for n in ("found", "given", "mono")
    )
    assert found == given == pytest.approx(mono, rel=0.2)


@pytest.mark.parametrize("fate", ["kept", "moved", "old path", "deleted"])
@pytest.mark.parametrize("rows", [("0,6,ann", "6,12,bob"), ("0,6,ann,A", "6,12,bob,B")])
def test_a_file_is_taken_back_however_it_was_enrolled(cli, enroll, fate, rows):
    enroll("l.h5", turns("t.csv", *rows, file="call.wav"))
    Library("l.h5").enroll("other", voice(2))
    assert b"call.wav" not in Path("l.h5").read_bytes()
    if fate == "deleted":
        Path("call.wav").unlink()
    elif fate != "kept":
        Path("call.wav").rename("moved.wav")
    given = "moved.wav" if fate == "moved" else "call.wav"
    assert cli("speakers", "l.h5", "--remove-recording", given)[0] == 0
    assert list(held("l.h5")) == ["other"]


@pytest.mark.parametrize("system", [QUICK, JOINT])
def test_people_are_removed_without_the_plugins(tmp_path, monkeypatch, system):
    def library(name, speakers):
        made = Library(tmp_path / name, recipe=recipe(tmp_path, system))
        for number, speaker in speakers.items():
            made.enroll(speaker, voice(number))
        return made

    never = library("never.h5", {0: "ann", 1: "zoe"})
    full = library("l.h5", {0: "ann", 1: "bob", 2: "a secret name", 3: "dan"})
    secret = full.recognizer.features(voice(2)).values[9].tobytes()
    assert secret in full.path.read_bytes()
    with monkeypatch.context() as patch:
        patch.delitem(registry().entries, "mfcc")
        without = Library(full.path)
        assert without.speakers() == full.speakers()
        without.remove("a secret name")
        without.remove_recording(voice(3))
        without.rename("bob", "zoe")
    assert not any(each in full.path.read_bytes() for each in (secret, b"a secret name", b'"bob"'))
    assert Library(full.path).identify(voice(0, 9)) == never.identify(voice(0, 9))


@pytest.mark.parametrize("name", ["cohorts", "shipped"])
def test_format_1_is_changed_without_its_plugins(tmp_path, monkeypatch, name):
    monkeypatch.delenv("SPKFRAME_MODELS", raising=False)
    usual, bare = (Library(shutil.copy(STORED / f"format-1-{name}.h5", tmp_path / n)) for n in "ab")
    usual.remove("Zoë/1")
    with monkeypatch.context() as patch:
        patch.delitem(registry().entries, "conditioning")
        bare.remove("Zoë/1")
        assert bare.speakers() == usual.speakers()
    test = formula_voice(2, 5, 3)
    assert bare.identify(test).scores == pytest.approx(usual.identify(test).scores, abs=1e-3)


def test_people_are_listed_and_removed_without_the_networks(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("SPKFRAME_MODELS", raising=False)
    path = shutil.copy(STORED / "format-2-network.h5", tmp_path)
    code, output, _ = cli("speakers", path, "--remove", "Zoë/1", "--json")
    assert (code, [each["name"] for each in json.loads(output)]) == (0, ["Zoë/0", "Zoë/2"])


def test_a_library_changed_without_its_networks_answers_the_same(tmp_path, monkeypatch, networks):
    usual, bare = (Library(shutil.copy(STORED / "format-2-network.h5", tmp_path / n)) for n in "ab")
    usual.remove("Zoë/1")
    with monkeypatch.context() as patch:
        patch.delenv("SPKFRAME_MODELS")
        bare.remove("Zoë/1")
    test = formula_voice(2, 5, 3)
    assert bare.identify(test).scores == pytest.approx(usual.identify(test).scores, abs=1e-3)


@pytest.mark.parametrize("file", [None, "l.h5"])
def test_changes_from_threads_all_stay(tmp_path, file):
    library = Library(file and tmp_path / file, recipe=recipe(tmp_path))
    sounds = [voice(n) for n in range(6)]

    def work(number):
        library.enroll(f"p{number}", sounds[number])
        assert library.verify(f"p{number}", sounds[number], threshold=-1).accepted
        library.rename(f"p{number}", f"s{number}")
        return library.identify(sounds[number]).closest

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(6))) == [f"s{n}" for n in range(6)]
    assert [each.name for each in copy.copy(library).speakers()] == [f"s{n}" for n in range(6)]


def test_a_stranger_among_a_new_speakers_files_is_refused(speech, networks):
    ann, other = sorted(speech.glob("an4/f*"))[1:3]
    own, strangers = sorted(ann.iterdir())[:3], sorted(other.iterdir())[:2]
    library = Library()
    result = library.enroll("ann", *strangers, *own)
    assert (result.added, len(result.errors)) == ({"ann": 3}, 2)
    assert len(library.enroll("ann", *own).repeated) == 3
    assert library.verify("ann", strangers[0]).llr < 0
    assert not library.enroll("ann", *strangers).added


def test_a_speakers_own_short_files_are_all_enrolled(speech):
    """The built-in system gives some of them a negative ratio, which only earns a note."""
    notes = []
    for folder in sorted(speech.glob("an4/*/"))[:5]:
        result = Library(recipe="everyday", jobs=1).enroll("ann", folder)
        assert not result.errors
        notes += result.notes
    assert any("added, although it sounds unlike 'ann'" in note for note in notes)


def test_a_misfiled_recording_is_refused_where_its_speaker_is_enrolled(speech):
    ann, bob = (
        sorted(folder.iterdir()) for folder in sorted(speech.glob("speechocean762/*/"))[4:6]
    )

    def refused(**files):
        utterances = [
            Utterance(file.name, name, AudioFile(file)) for name in files for file in files[name]
        ]
        result = Library(recipe="everyday", jobs=1).enroll_folder(Corpus("own", tuple(utterances)))
        return [file for file in bob if any(file.name in error for error in result.errors)]

    misfiled = [*ann[:6], bob[7]]
    assert (refused(ann=misfiled), refused(ann=misfiled, bob=bob[:6])) == ([], [bob[7]])


def test_a_refused_strangers_other_files_are_refused_too(speech, networks):
    """Otherwise they would join the name, and let the first one in on the next attempt."""
    ann, other = (sorted(speech.glob(f"speechocean762/{name}/*")) for name in ("0135", "0145"))
    library = Library(jobs=1)
    results = [library.enroll("ann", *ann[:4], *other[:3]) for _ in range(2)]
    assert [(each.added, len(each.errors)) for each in results] == [({"ann": 4}, 3), ({}, 3)]


def test_a_library_with_a_weaker_system_is_rebuilt(cli, enroll, tmp_path, monkeypatch):
    class Better(ReadySystem):
        name, file, priority = "better", tmp_path / "better.h5", 1000

    monkeypatch.setitem(registry().entries, "better", Registration(Better, "test"))
    monkeypatch.delenv("SPKFRAME_MODELS", raising=False)
    save_system(Better.file, load_recipe(recipe(tmp_path)).conditions[0].entries[0].system)
    rows = turns("t.csv", "0,6,ann,A", "6,12,bob,B", file="call.wav")
    with monkeypatch.context() as patch:
        patch.setattr(Better, "file", next(iter(STORED.glob("*.h5"))))  # It is no system.
        assert cli("enroll", "my voices.h5", rows)[0] == 0
    cli("enroll", "chosen.h5", rows, "--recipe", "everyday")
    assert "rebuild" not in cli("speakers", "chosen.h5")[2]
    assert str(tmp_path).encode() not in Path("chosen.h5").read_bytes()
    assert cli("identify", "my voices.h5", "talk.wav")[2].count("--rebuild") == 1
    command = shlex.split(re.search("`spkframe (.*)`", cli("speakers", "my voices.h5")[2])[1])

    before = Path("my voices.h5").read_bytes()
    Path("away").mkdir()
    Path("call.wav").rename("away/call.wav")
    code, _, messages = cli(*command)
    assert (code, "of 'ann'" in messages, Path("my voices.h5").read_bytes()) == (1, True, before)
    assert cli("enroll", "chosen.h5", "--rebuild", "away")[0] == 0
    Path("away/call.wav").rename("call.wav")
    assert cli(*command)[0] == 0
    assert cli("speakers", "my voices.h5")[2] == "System: better\n"
    assert str(tmp_path).encode() not in Path("my voices.h5").read_bytes()
    enroll("fresh.h5", rows)
    names = ("my voices.h5", "chosen.h5", "fresh.h5")
    assert len({str(Library(name).identify(voice(0, 9)).scores) for name in names}) == 1


def test_the_options_that_made_an_old_library_still_enrol(cli, tmp_path):
    path = shutil.copy(STORED / "format-1-mgm.h5", tmp_path)
    for number in (6, 7):  # The first enrolment saves it in today's format.
        new = "--name", f"new {number}", write(tmp_path / "a.wav", formula_voice(number, 0, 3))
        assert cli("enroll", path, *new, "--recipe", "mgm", "--only", "symmetric")[0] == 0
        assert f"new {number}" in held(path)
    with pytest.raises(SpkframeError, match="other settings"):
        Library(path, recipe="mgm", only="symmetric", settings={"filterbank.keep": [3, 17]}).enroll(
            "x", voice(0)
        )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("enroll", "Give a folder"),
        ("enroll --name a --name b talk.wav", "more than once"),
        ("enroll --channel 1 t.csv", "--channel"),
        ("enroll --name a --channel 2 talk.wav", "channel"),
        ("enroll --rebuild --name a", "--rebuild"),
        ("enroll --rebuild nowhere", "no such"),
        ("enroll --name a talk.wav --recipe recipe.toml --corpus nowhere", "--corpus"),
        ("enroll --name a talk.wav --recipe recipe.toml --set seed=5", "other settings"),
        ("speakers --remove s0 --json --csv", "Choose one"),
    ],
)
def test_an_option_without_effect_is_an_error(cli, enroll, quick, arguments, cause):
    before, (verb, *rest) = quick.path.read_bytes(), arguments.split()
    code, _, messages = cli(verb, quick.path, *rest)
    assert (code, cause in messages, quick.path.read_bytes()) == (1, True, before)


def test_every_rename_takes_effect(cli, quick):
    output = cli("speakers", quick.path, "--rename", "s0", "a", "--rename", "s1", "b", "--json")[1]
    assert [each["name"] for each in json.loads(output)] == ["a", "b"]
