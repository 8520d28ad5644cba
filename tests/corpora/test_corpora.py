import shutil
import unicodedata

import pytest
import soundfile

from spkframe import AudioError, SpkframeError
from spkframe.audio import AudioFile
from spkframe.corpora import describe_corpus, load_corpus
from spkframe.plugin import Phone


def table(corpus, *fields):
    return [tuple(getattr(each, field) for field in fields) for each in corpus.utterances]


def sources(corpus):
    return [(each.recording.path.name, each.recording.channel) for each in corpus.utterances]


def test_speaker_folders_as_users_keep_them(make, put):
    jose = unicodedata.normalize("NFD", "José")
    root = (
        make("c/007/a.WAV", f"c/{jose}/day 1/mic/a.wav", "c/話者/a.flac", "elsewhere/a.wav") / "c"
    )
    for litter in (".DS_Store", "007/._a.wav", "007/a.txt", "__MACOSX/007/a.wav", ".git/x/a.wav"):
        put(f"c/{litter}", "not audio")
    (root / "linked").symlink_to(root.parent / "elsewhere")
    (root / "007" / "loop").symlink_to(root)
    (root / "007" / "up").symlink_to(root.parent)
    (root / "007" / "self").symlink_to(root / "007" / "self")
    assert table(load_corpus(root), "name", "speaker", "session", "role") == [
        ("007/a.WAV", "007", None, None),
        ("José/day 1/mic/a.wav", "José", "day 1/mic", None),
        ("linked/a.wav", "linked", None, None),
        ("話者/a.flac", "話者", None, None),
    ]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ((), "no audio"),
        (("a/1.wav", "2.wav"), "no speaker is known for '2.wav'"),
        (("train/a/1.wav", "test/a/2.wav"), "subsets, not speakers"),
        (("enroll/a/1.wav",), "needs 'test' audio"),
        (("enroll/a/1.wav", "test/2.wav"), "no speaker is known"),
        (("enroll/Al/1.wav", "test/al/2.wav"), "'Al' is enrolled but 'al' is tested"),
        (("1/2/1-2-0.flac", "1/2/copy.flac"), "copy.flac: LibriSpeech's files are"),
    ],
)
def test_a_mistaken_folder_names_its_cause(make, files, message):
    with pytest.raises(SpkframeError, match=message):
        load_corpus(make(*files))


@pytest.mark.parametrize("location", ["", "no/such/place", "x" * 5000, "a\0"])
def test_a_missing_corpus_is_a_clear_error(location):
    with pytest.raises(SpkframeError, match=r"no such file|cannot be read"):
        load_corpus(location)


@pytest.mark.parametrize("below", ["", "LibriSpeech", "LibriSpeech/dev"])
def test_librispeech_has_chapters_and_sexes(make, put, below):
    root = make("LibriSpeech/dev/19/198/19-198-0000.flac", "LibriSpeech/dev/26/4/26-4-0001.flac")
    put("LibriSpeech/SPEAKERS.TXT", ";ID |SEX| SUBSET\n19   | F | dev | 1 | a|b\n26 | M | dev\n")
    assert table(load_corpus(root / below), "name", "speaker", "session", "sex", "group") == [
        ("19-198-0000", "19", "198", "f", "dev"),
        ("26-4-0001", "26", "4", "m", "dev"),
    ]


@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_timit_as_distributed(tmp_path, put, case):
    sentences = ("train/dr1/fcjf0/sa1", "train/dr1/fcjf0/sx37", "test/dr8/mpam0/si1189")
    for name in (*sentences, "convert/sample"):
        labels = put(case(f"timit/{name}.phn"), "0 800 h#\n800 1600 sh\r\n1600 3200 ay\n")
        audio = labels.with_suffix(case(".wav"))
        soundfile.write(audio, [0.1] * 3200, 16000, format="NIST")
        shutil.copy(audio, f"{audio}.wav")
    corpus = load_corpus(tmp_path)
    assert table(corpus, "name", "speaker", "sex", "group", "custom_role", "role") == [
        ("fcjf0_sa1", "fcjf0", "f", "dr1", "test", None),
        ("fcjf0_sx37", "fcjf0", "f", "dr1", "enroll", None),
        ("mpam0_si1189", "mpam0", "m", "dr8", "test", None),
    ]
    recording = corpus.utterances[0].recording
    assert recording.info.seconds == 0.2
    assert recording.phones() == (
        Phone(0, 0.05, "silence"),
        Phone(0.05, 0.1, "fricative"),
        Phone(0.1, 0.2, "diphthong"),
    )
    before = recording.digest
    put(case("timit/train/dr1/fcjf0/sa1.phn"), "0 3200 m\n")
    assert load_corpus(tmp_path).utterances[0].recording.digest != before
    put(case("timit/train/dr1/fcjf0/sa1.phn"), "0 3200 zz\n")
    with pytest.raises(AudioError, match="line 1: '0 3200 zz'"):
        recording.phones()

    shutil.copytree(tmp_path / case("timit"), tmp_path / "ntimit")
    with pytest.raises(SpkframeError, match="two copies"):
        load_corpus(tmp_path)


def test_a_kaldi_directory_survives_a_move(make, put):
    root = make("old/audio/al/monday/a b.wav", "old/audio/2.wav")
    put("old/data/wav.scp", "\ufeffr1\t../audio/al/monday/a b.wav\r\n\r\nr2  ../audio/2.wav")
    put("old/data/segments", "u1 r1 0 0.25\nu2 r1 0.25 -1\nu3 r2 0.1 0.4\n")
    put("old/data/utt2spk", "u3 007\nu1 al\nu2 al\n")
    put("old/data/spk2gender", "al M\n")
    corpus = load_corpus((root / "old").rename(root / "new") / "data")
    assert table(corpus, "name", "speaker", "start", "stop", "session", "sex") == [
        ("u1", "al", 0, 0.25, "monday", "m"),
        ("u2", "al", 0.25, 0.5, "monday", "m"),
        ("u3", "007", 0.1, 0.4, None, None),
    ]
    assert corpus.utterances[0].recording is corpus.utterances[1].recording


def test_kaldi_paths_may_start_at_the_recipe_root(make, put):
    root = make("audio/1.wav")
    put("data/train/wav.scp", "u audio/1.wav\n")
    put("data/train/utt2spk", "u al\n")
    assert load_corpus(root / "data/train").utterances[0].stop == 0.5


@pytest.mark.parametrize(
    ("command", "channel"),
    [
        ("sph2pipe -f wav -p -c 2 'a b.sph' |", 1),
        ("/opt/kaldi/tools/sph2pipe -c1 -f rif 'a b.sph'|", 0),
        ("flac -c -d -s 'a b.sph' |", None),
        ('flac -cds --totally-silent "a b.sph" |', None),
    ],
)
def test_the_usual_commands_are_read_as_files(make, put, command, channel):
    put("wav.scp", f"u {command}\n")
    put("utt2spk", "u al\n")
    assert sources(load_corpus(make("a b.sph"))) == [("a b.sph", channel)]


@pytest.mark.parametrize(
    "command",
    [
        "touch ran |",
        "flac -cds a.wav; touch ran |",
        "flac -cds $(touch ran) |",
        "sph2pipe -f wav a.wav | sox - -t wav - speed 0.9 |",
        "sph2pipe -t 1:2 a.wav |",
        "sph2pipe -c 3 a.wav |",
        "flac -cds --skip=9 a.wav |",
        "flac 'a.wav |",
        "|",
    ],
)
def test_other_commands_are_refused_and_never_run(make, put, monkeypatch, command):
    monkeypatch.chdir(root := make("a.wav"))
    put("wav.scp", f"u {command}\n")
    put("utt2spk", "u al\n")
    with pytest.raises(SpkframeError, match=r"line 1: .* commands are never run"):
        load_corpus(root)
    assert not (root / "ran").exists()


def test_all_of_a_kaldi_directorys_mistakes_come_at_once(make, put):
    put("wav.scp", "r1 1.wav\nr1 1.wav\nr2\n")
    put("segments", "u1 r1 2 1\nu2 r9 0 1\nu3 r1 0 nan\nu4 r1 0 1\n")
    put("utt2spk", "u1 al\nu2 al\nu3 al\nu5 al\n")
    put("spk2gender", "al q\n")
    with pytest.raises(SpkframeError, match="has 8 problems") as caught:
        load_corpus(make("1.wav"))
    for part in ("line 2: 'r1' is listed twice", "'r9' is not in wav.scp", "no speaker for 'u4'"):
        assert part in str(caught.value)


def test_absolute_paths_that_moved_say_so(put):
    put("utt2spk", "u al\n")
    listing = put("wav.scp", "u /no/such/place/1.wav\n")
    with pytest.raises(SpkframeError, match="If the corpus was moved"):
        load_corpus(listing.parent)


SPLIT = ("enroll/al/1.wav", "enroll/al/2.wav", "enroll/bo/1.wav", "test/al/3.wav", "test/cy/4.wav")


def test_a_split_mixes_folders_and_kaldi_directories(make, put):
    root = make(*SPLIT, "background/x.wav", "x/5.wav")
    put("tune/wav.scp", "u ../x/5.wav\n")
    put("tune/utt2spk", "u di\n")
    corpus = load_corpus(root)
    assert corpus.trials is None
    assert table(corpus, "role", "speaker") == [
        *[("enroll", "al"), ("enroll", "al"), ("enroll", "bo")],
        *[("test", "al"), ("test", "cy"), ("background", "x"), ("tune", "di")],
    ]


@pytest.mark.parametrize("test", ["al/3.wav", "test/al/3.wav", "al/3", "3", "al%2F3.wav"])
def test_a_splits_trials_may_name_a_file_by_any_end_of_its_path(make, put, test):
    put("trials", f"bo {test} nontarget\nal {test} target\nal 4 nontarget\nbo 4 nontarget\n")
    corpus = load_corpus(make(*SPLIT))
    assert corpus.models == {"bo": ("bo/1.wav",), "al": ("al/1.wav", "al/2.wav")}
    assert corpus.trials.is_matrix
    assert corpus.trials.test_speakers == ("al", "cy")
    assert tuple(each.name for each in corpus.utterances[-2:]) == corpus.trials.tests


@pytest.mark.parametrize(
    ("trials", "message"),
    [
        ("al 3 target\nal 9 nontarget\n", "'9' is not in .*test"),
        ("al 3 target\nzed 3 nontarget\n", "'zed' is not in .*enroll"),
        ("1.wav 3 target\n", "could be 'al/1.wav' or 'bo/1.wav'"),
        (
            "al 3 target\nbo 4 target\n",
            "'bo 4' is marked target, but the speakers are 'bo' and 'cy'",
        ),
    ],
)
def test_trials_that_do_not_fit_their_split_are_named(make, put, trials, message):
    put("trials", trials)
    with pytest.raises(SpkframeError, match=message):
        load_corpus(make(*SPLIT))


def test_anonymous_tests_get_their_speakers_from_the_trials(make, put):
    put("trials", "1 1 nontarget\n1 2 target\n2 1 target\n")
    corpus = load_corpus(make("enroll/1.wav", "enroll/2.wav", "test/1.wav", "test/2.wav"))
    assert [speaker for (speaker,) in table(corpus, "speaker")] == ["1", "2", "2", "1"]


@pytest.mark.parametrize(("folder", "suffix"), [("", ".wav"), ("wav/", ".wav"), ("x/", ".flac")])
@pytest.mark.parametrize("listing", ["trials", "veri_test.txt"])
def test_voxceleb_has_a_model_for_each_utterance(make, put, folder, suffix, listing):
    root = make(*(f"{folder}{name}/1{suffix}" for name in ("id1/v1", "id1/v2", "id2/v3")))
    path = put(listing, "1 id1/v1/1.wav id1/v2/1.wav\n0 id1/v2/1.wav id2/v3/1.wav\n")
    corpus = load_corpus(root if listing == "trials" else path)
    assert corpus.models == {"id1/v1/1.wav": ("id1/v1/1.wav",), "id1/v2/1.wav": ("id1/v2/1.wav",)}
    assert table(corpus, "role", "speaker", "session", "stop") == [
        ("enroll", "id1", "v1", 0.5),
        ("enroll", "id1", "v2", 0.5),
        ("test", "id1", "v2", 0.5),
        ("test", "id2", "v3", 0.5),
    ]


def test_a_kaldi_directory_may_have_trials_between_its_utterances(make, put):
    put("wav.scp", "u1 1.wav\nu2 2.wav\nu3 3.wav\n")
    put("utt2spk", "u1 al\nu2 al\nu3 bo\n")
    put("trials", "u1 u2 target\nu1 u3 nontarget\n")
    corpus = load_corpus(make("1.wav", "2.wav", "3.wav"))
    assert table(corpus, "role", "speaker") == [("enroll", "al"), ("test", "al"), ("test", "bo")]


def test_nist_lists_pick_sides(make, put):
    root = make("data/train/taa.sph", "data/train/tbb.sph", "data/test/XCC.SPH")
    put("train/core.trn", "1001 f taa.sph:B,phonecall/tbb.sph:A\n1002 m tbb B\n")
    put("keys/core.modelkey.csv", "1001,77\n")
    key = "1001,xcc,a,target\n1001,xcc,b,nontarget\n1002,xcc,b,target\n1002,xcc,a,nontarget\n"
    put("keys/core.trialkey.csv", key)
    corpus = load_corpus(root)
    assert corpus.trials.target.tolist() == [[True, False], [False, True]]
    assert corpus.trials.sexes == {"1001": "f", "1002": "m"}
    assert sources(corpus) == [
        *[("taa.sph", 1), ("tbb.sph", 0), ("tbb.sph", 1)],
        *[("XCC.SPH", 0), ("XCC.SPH", 1)],
    ]
    assert sources(load_corpus(root / "keys/core.trialkey.csv")) == sources(corpus)

    index = put("trials/core.ndx", "1002 m xcc.sph:B\n1001 f xcc.sph:B\n")
    assert load_corpus(root).trials.target.tolist() == [[True], [False]]
    assert load_corpus(index).trials.target.tolist() == [[True], [False]]
    put("trials/core.ndx", "1002 m xdd:B\n")
    with pytest.raises(SpkframeError, match="no answer for the trial '1002 xdd:B'"):
        load_corpus(root)


MANIFEST = (
    "path,speaker,session,sex,role,start,end,channel\n"
    "audio/é 1.sph,007,01,f,enroll,0.125,0.5,B\n"
    "audio/2.wav,NA,,,test,,,\n"
)
SAVED_AS = {
    "plain": lambda text: text,
    "excel": lambda text: "\ufeff" + text.replace("\n", ",,\r\n") + ",,,,,\r\n",
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "european": lambda text: "sep=;\n" + text.replace(",", ";").replace("0.", "0,"),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", " , "),
    "title": lambda text: "Speaker and file list,,\n\n" + text,
    "titles": lambda text: text.replace("path,speaker", "File Name,Speaker_ID").replace(
        "sex,role,start", "GENDER,Role,Start (s)"
    ),
    "words": lambda text: text.replace(",f,enroll", ",Female,Enrol").replace(",B", ",right"),
    "from 1": lambda text: text.replace(",B", ",2.0"),
    "clock": lambda text: text.replace("0.5", "0:00:00.5"),
    "windows paths": lambda text: text.replace("/", "\\"),
    "macos accents": lambda text: unicodedata.normalize("NFD", text),
    "notes": lambda text: text.replace("nel\n", "nel,note\n").replace(",B", ',B,"a, ""b""\nc"'),
    "comments": lambda text: text + "# audio/3.wav,bo\n#done\n",
    "missing values": lambda text: text.replace("test,,,", "test,NA,nan,"),
}


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
def test_a_manifest_reads_alike_however_it_was_saved(make, put, saved):
    root = make("audio/é 1.sph", "audio/2.wav")
    corpus = load_corpus(put("list.csv", saved(MANIFEST)))
    assert table(corpus, "name", "speaker", "session", "sex", "role", "start", "end") == [
        ("audio/é 1.sph:B@0.125-0.5", "007", "01", "f", "enroll", 0.125, 0.5),
        ("audio/2.wav", "NA", None, None, "test", 0, None),
    ]
    assert corpus.utterances[0].recording == AudioFile(root / "audio/é 1.sph", 1)


def test_a_manifest_with_a_channel_0_counts_from_0(make, put):
    make("a.sph")
    corpus = load_corpus(put("list.tsv", "path\tspeaker\tchannel\na.sph\tal\t1\na.sph\tbo\t0\n"))
    assert sources(corpus) == [("a.sph", 1), ("a.sph", 0)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.wav,al\n", "no header row"),
        ("path,speaker\n", "no audio"),
        ("path,session,start\na.wav,mon,0\n", "none of its columns .* is the speaker"),
        ("path,speaker\na.wav,\n", "line 2: no speaker"),
        ("path,speaker\na.wav,Smith, Al\n", "line 2: 3 cells under 2 titles"),
        ('path,speaker\na.wav,"al\nb.wav,bo\n', "line 2: a quote is never closed"),
        ('path,speaker\na.wav,"al\nb.wav,bo"\n', "line 2: .*line break"),
        ("path,speaker\na.wav,al\na.wav,al\n", "'a.wav' is listed 2 times"),
        ("path,speaker\na.wav,al\nb.wav,Al\n", "differ only in letter case"),
        ("path,file,speaker\na.wav,a.wav,al\n", "two columns give the path"),
        ("path,speaker,role\na.wav,al,tset\n", "line 2: .*Did you mean 'test'"),
        ("path,speaker,role\na.wav,al,test\nb.wav,al,\n", "line 3: no role"),
        ("path,speaker,channel\na.wav,al,1\n", "could be the first or the second"),
        ("path,speaker,start,end\na.wav,al,2,1\n", "not after the start"),
        ("path,speaker,start,end\na.wav,al,NaN,1\n", "an end but no start"),
        ('path,speaker,end\na.wav,al,"1,500"\n', "ambiguous"),
        ("path,speaker,end (ms)\na.wav,al,1500\n", "not in seconds"),
        ("path,speaker\na.wav,José\n".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_a_bad_manifest_names_its_cause(make, put, text, message):
    make("a.wav", "b.wav")
    with pytest.raises(SpkframeError, match=f"list.csv.*{message}"):
        load_corpus(put("list.csv", text))


def test_loading_opens_no_audio(put):
    path = put("al/1.wav", "not audio")
    assert describe_corpus(path.parents[1]).problems == ()


def test_libri_cross(speech):
    corpus = load_corpus(speech / "libri-cross")
    assert corpus.trials.target.shape == (59, 1618)
    assert corpus.trials.target.sum() == 1391
    assert all(each.session == each.name.split("-")[1] for each in corpus.utterances)
