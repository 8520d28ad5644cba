"""Speaker folders and patterns: nobody vanishes, and no two people become one."""

import unicodedata

import pytest

from spkframe import SpkframeError
from spkframe.corpora import describe_corpus, load_corpus
from spkframe.survey import survey

PEOPLE = ("ann", "bob", "cy", "di", "ed", "flo", "gus", "hal", "ida", "jo", "kit", "lea")


@pytest.fixture
def touch(put, tmp_path):
    """Loading a corpus opens no audio, so empty files will do."""

    def write(*names):
        for name in names:
            put(f"c/{name}", "")
        return tmp_path / "c"

    return write


def speakers(location):
    return [each.speaker for each in load_corpus(location).utterances]


def test_a_speaker_whose_files_cannot_be_read_is_a_problem(make, put):
    put("c/cy/1.pcm", bytes(range(256)))
    found = survey(make("c/ann/1.wav", "c/bob/1.wav") / "c")
    [problem] = found.problems
    assert found.speakers == 3 and "1.pcm: it has no header" in problem


def test_what_belongs_to_no_speaker_is_named_and_stops_nothing(touch, caplog):
    root = touch("ann/1.wav", "bob/notes.txt", "all\x1b.zip", "README")
    assert speakers(root) == ["ann"]
    archive, folder = caplog.messages
    assert "all\\x1b.zip" in archive and "bob: it holds no audio" in folder


@pytest.mark.parametrize(
    "files",
    [
        [f"{'north' if n % 3 else 'south'}/{1000 + n}/1.wav" for n in range(84)],
        [f"{'ab'[n % 2]}/{name}/monday/1.wav" for n, name in enumerate(PEOPLE)],
        [f"unzipped/{name}/1.wav" for name in PEOPLE],
        ["Female/ann/1.wav", "Male/bob/1.wav"],
        ["wav/ann/1.wav", "wav/bob/1.wav"],
        [f"{town}/speaker{n}/1.wav" for town in ("york", "hull") for n in range(2)],
    ],
)
def test_a_folder_one_level_too_high_is_refused_with_a_way_on(touch, files):
    root = touch(*files)
    with pytest.raises(SpkframeError, match="one level too high") as raised:
        load_corpus(root)
    _, as_groups, _, as_speakers, _ = str(raised.value).split("'")
    assert sorted(speakers(as_groups)) == sorted(name.split("/")[1] for name in files)
    assert sorted(speakers(as_speakers)) == sorted(name.split("/")[0] for name in files)


@pytest.mark.parametrize(
    "layout",
    [
        "{who}/{n:02}/1.wav",
        "{who}/session_{unique}/1.wav",
        "{who}/20{unique:02}-03-01/1.wav",
        "{who}/{who}_{unique}/1.wav",
        "{who}/{unique}/{who}-{unique}.wav",
        "id1000{number}/x{unique}Yz/1.wav",
        "1{number}/{unique}/1{number}-{unique}-0.flac",
    ],
)
def test_two_speakers_may_have_many_sessions(touch, layout):
    files = [
        layout.format(who=who, number=number, n=n, unique=2 * n + number)
        for number, who in enumerate(("ann", "bob"))
        for n in range(30)
    ]
    assert len(set(speakers(touch(*files)))) == 2


@pytest.mark.parametrize(("people", "sessions"), [(1, 5), (2, 5), (5, 8), (12, 30)])
def test_sessions_with_any_names_raise_no_alarm(touch, people, sessions):
    files = [f"{who}/x{who}{n}/1.wav" for who in PEOPLE[:people] for n in range(sessions)]
    assert len(set(speakers(touch(*files)))) == people


@pytest.mark.parametrize(
    ("pattern", "name", "speaker", "session"),
    [
        ("{digit}_{speaker}_{n}.wav", "7_ann_32.wav", "ann", None),
        ("{digit}_{speaker}_{n}.wav", "7_Ann-Lee_32.WAV", "Ann-Lee", None),
        ("{digit:d}_{speaker}_{n:d}.wav", "7_mary_ann_32.wav", "mary_ann", None),
        ("{speaker}_*.wav", "ann_2024_01.wav", "ann", None),
        ("*-{speaker}.*", "a-b-ann.mp3", "ann", None),
        ("{speaker}{n:d}.wav", "ann12.wav", "ann", None),
        ("{speaker} ({session}) [1].wav", "ann lee (may 2) [1].wav", "ann lee", "may 2"),
        ("{session}/{speaker}.wav", "day 1/dr. no.wav", "dr. no", "day 1"),
        ("**/{speaker}/{speaker}_*.wav", "a/b/p_1/p_1_2.wav", "p_1", None),
        ("é_{speaker}.wav", unicodedata.normalize("NFD", "é_José.wav"), "José", None),
    ],
)
def test_a_pattern_finds_the_speaker(touch, pattern, name, speaker, session):
    root = touch(name)
    [utterance] = load_corpus(root / pattern).utterances
    assert (utterance.speaker, utterance.session) == (speaker, session)
    assert utterance.recording.path == root / name


def test_a_pattern_may_start_in_the_current_folder(touch, monkeypatch):
    monkeypatch.chdir(touch("ann_1.wav", "bob_1.wav"))
    assert speakers("{speaker}_{n}.wav") == ["ann", "bob"]


def test_a_real_folder_is_never_a_pattern(touch):
    assert speakers(touch("{speaker}/ann/1.wav") / "{speaker}") == ["ann"]


def test_files_that_do_not_fit_are_named(touch, caplog):
    assert speakers(touch("ann_1.wav", "bob-1.wav") / "{speaker}_{n}.wav") == ["ann"]
    assert "bob-1.wav" in caplog.text


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("{digit}_{speaker}_{n}.wav", "could be 'ann' or 'mary'"),
        ("{name}_*.wav", "needs {speaker}"),
        ("{speaker}.flac", "no file fits.*7_mary_ann_32.wav"),
        ("gone/{speaker}.wav", "gone: cannot be read"),
    ],
)
def test_a_mistaken_pattern_names_its_cause(touch, pattern, message):
    with pytest.raises(SpkframeError, match=message):
        load_corpus(touch("7_mary_ann_32.wav") / pattern)


@pytest.mark.parametrize("layout", ["{n}_{who}_3{n}.wav", "{who}-{n}.flac", "rec {who} {n}.wav"])
def test_a_flat_folder_is_shown_a_pattern_that_works(touch, layout):
    root = touch(*(layout.format(who=who, n=n) for who in ("ann", "bob") for n in range(3)))
    [problem] = describe_corpus(root).problems
    assert set(speakers(problem.split("'")[-2])) == {"ann", "bob"}
