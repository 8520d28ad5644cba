"""The lists that other toolkits and evaluations write, as corpora."""

import gzip
import json
import os

import numpy as np
import pytest
import soundfile

from spkframe import Diarization, SpkframeError
from spkframe.audio import AudioFile
from spkframe.corpora import load_corpus
from spkframe.lists import Turn


def spans(location):
    return [
        (each.recording.path.name, each.recording.channel, each.speaker, each.start, each.end)
        for each in load_corpus(location).utterances
    ]


def json_lines(*entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries)


TWO_TURNS = [("a.wav", None, "ann", 0, 0.25), ("a.wav", None, "bo", 0.25, 0.5)]


@pytest.mark.parametrize(
    "text",
    [
        "path,speaker,start,duration\na.wav,ann,0,0.25\na.wav,bo,0.25,0.25\n",
        "path;speaker;Offset (s);dur_sec\na.wav;ann;0;0,25\na.wav;bo;0,25;0,25\n",
        "path,speaker,start,end,duration,time\na.wav,ann,0,.25,.5,9:30\na.wav,bo,.25,.5,.25,\n",
        "ID,duration,wav,start,stop,spk_id\nu,9,$root/a.wav,0,2000,ann\nv,9,a.wav,2000,4000,bo\n",
        "Id,DURATION,WAV,START,STOP,SPK_ID\nu,9,a.wav,0,2000,ann\nv,9,a.wav,2000,4000,bo\n",
        '{"u": {"WAV": {"FILE": "a.wav", "START": 0, "STOP": 2000}, "SPK_ID": "ann"},'
        '"v": {"Wav": "a.wav", "Start": 2000, "Stop": 4000, "Spk_Id": "bo"}}',
        "ID,wav,start,stop,spk_id\nu,a.wav,0,0.25,ann\nv,a.wav,0.25,0.5,bo\n",
        "ID,duration,wav,wav_opts,spk_id\nu,9,a.wav,start:0 stop:2000,ann\n"
        "v,9,a.wav,start:2000 stop:4000,bo\n",
        json.dumps(
            {
                "u": {"wav": {"file": "{root}/a.wav", "start": 0, "stop": 2000}, "spk_id": "ann"},
                "v": {"wav": "a.wav", "start": 2000, "stop": 4000, "spk_id": "bo", "length": 9},
            },
            indent=2,
        ),
        json_lines(
            {"audio_filepath": "a.wav", "offset": 0, "duration": 0.25, "label": "ann"},
            {"audio_filepath": "a.wav", "offset": 0.25, "duration": 0.25, "speaker": "bo"},
        ),
        json_lines({"audio_filepath": "a.wav", "label": "infer", "rttm_filepath": "a.rttm"}),
        '[{"path": "a.wav", "speaker": "ann", "end": 0.25},\n'
        '{"path": "a.wav", "speaker": "bo", "start": 0.25, "end": 0.5}]',
    ],
)
def test_every_manifest_gives_each_speaker_only_their_own_speech(tmp_path, put, text):
    soundfile.write(tmp_path / "a.wav", [0.1] * 4000, 8000)
    put("a.rttm", rttm(("a", 1, 0, 0.25, "ann"), ("a", 1, 0.25, 0.25, "bo")))
    assert spans(put("list", text)) == TWO_TURNS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *(
            (f"path,speaker,{title}\na.wav,ann,1500\n", f"'{title}' looks like a time")
            for title in ("start_ms", "from", "segmentEnd", "num_samples", "timestamp", "t0")
        ),
        *(
            (f'{{"audio_filepath": "a.wav", "label": "x", {times}}}', "line 1: .* is not a time")
            for times in (
                '"offset": null',
                '"offset": NaN',
                '"duration": NaN',
                '"offset": null, "duration": null',
            )
        ),
        *(
            (f"path,speaker,start,end\na.wav,ann,{times}\n", "is not a time")
            for times in ("NA,2", "0,NaN", "1,null", "0,inf")
        ),
        ("path,speaker,duration (ms)\na.wav,ann,1500\n", "not in seconds"),
        ("path,speaker,start,stop,duration\na.wav,ann,0,32000,2\n", "does not fit"),
        ("ID,duration,wav,start,stop,spk_id\nu,2,a.wav,0,32.000,ann\n", "does not fit"),
        ("client_id\tpath\tsentence\nc\ta.wav\tOne\ntwo.\tmale\n", "line 3: no clip"),
        ("path,who\na.wav,ann\n", r"none of its columns \(path, who\) is the speaker"),
        ("ID,duration,wav,wrd\nu,1,a.wav,hello\n", "names no speakers"),
        ('{"audio_filepath": "a.wav", "label": "infer"}', "line 1: no speaker"),
        ('{"audio_filepath": "a.wav", "label": "x"}\n{"audio', "not valid JSON.*line 2"),
        ('{"name": "settings"}', "no 'path' among its keys"),
        ('{"id": "a", "sources": []}', "recordings name no speakers"),
        ('{"id": "u", "recording_id": "a"}', "need their recordings beside them"),
    ],
)
def test_what_is_not_read_gets_its_true_cause(make, put, text, message):
    make("a.wav")
    with pytest.raises(SpkframeError, match=message):
        load_corpus(put("list.csv", text))


def test_other_columns_are_ignored(make, put):
    make("a.wav")
    text = "path,speaker,sample_rate,recording_time,total\na.wav,ann,8000,2024-05-01 09:30,3\n"
    assert spans(put("list.csv", text)) == [("a.wav", None, "ann", 0, None)]


def test_common_voice(make, put):
    root = make("clips/a.wav", "clips/b.wav", "clips/c.wav")
    listing = put(
        "validated.tsv",
        "client_id\tpath\tsentence\tgender\tsegment\n"
        'c1\ta.wav\t"Go, he said.\tmale_masculine\t\n'
        'c2\tb.wav\tNo."\tfemale\t\nc3\tc.wav\t"Yes," I said\tdo_not_wish_to_say\t\n',
    )
    for location in (root, listing):
        found = [(each.speaker, each.sex) for each in load_corpus(location).utterances]
        assert found == [("c1", "m"), ("c2", "f"), ("c3", None)]
        assert load_corpus(location).utterances[0].stop == 0.5


def recording(source="a.sph", kind="file", channels=(0, 1), **more):
    return {"id": "r", "sources": [{"type": kind, "channels": channels, "source": source}], **more}


def supervision(name, start, duration, channel):
    times = {"start": start, "duration": duration}
    return {"id": name, "recording_id": "r", "channel": channel, "speaker": name, **times}


def test_lhotse_supervisions_and_cuts(make, put):
    make("a.sph")
    supervisions = [supervision("ann", -1, 1.25, 1), supervision("bo", 0.5, 9, [0, 1])]
    cut = {"id": "c", "start": 2, "duration": 1, "recording": recording(), "type": "MultiCut"}
    cuts = put("cuts.jsonl", json_lines(cut | {"supervisions": supervisions}))
    assert spans(cuts) == [("a.sph", 1, "ann", 2, 2.25), ("a.sph", None, "bo", 2.5, 3)]

    side = recording("sph2pipe -f wav -p -c 2 a.sph", "command", [1])
    recordings = put("m/x_recordings_dev.jsonl.gz", gzip.compress(json_lines(side).encode()))
    packed = gzip.compress(json_lines(supervision("ann", 1, 2, 1)).encode())
    listing = put("m/x_supervisions_dev.jsonl.gz", packed)
    for location in (listing, recordings, listing.parent):
        assert spans(location) == [("a.sph", 1, "ann", 1, 3)]
    with pytest.raises(SpkframeError, match="damaged"):
        load_corpus(put("m/x_supervisions_dev.jsonl.gz", packed[:-12]))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (recording("touch ran", "command"), "commands are never run"),
        (recording("s3://bucket/a.wav", "url"), "only files are read"),
        (recording(transforms=[{"name": "Speed"}]), r"changed as it is read \(Speed\)"),
        (recording(channels=[1]), "no channel 0"),
        (recording(channels=None), "not as lhotse writes it"),
    ],
)
def test_lhotse_audio_that_is_no_plain_file_is_refused(tmp_path, put, monkeypatch, source, message):
    monkeypatch.chdir(tmp_path)
    put("recordings.jsonl", json_lines(source))
    with pytest.raises(SpkframeError, match=f"line 1: .*{message}"):
        load_corpus(put("supervisions.jsonl", json_lines(supervision("ann", 0, 1, 0))))
    assert not (tmp_path / "ran").exists()


def rttm(*turns):
    return "".join("SPEAKER {} {} {} {} <NA> <NA> {} <NA> <NA>\n".format(*turn) for turn in turns)


@pytest.mark.parametrize(
    ("audio", "listing", "name"),
    [
        ("my call.wav", "x.rttm", "my%20call"),
        ("my call.wav", "x.rttm", "my call"),
        ("my call.wav", "my call.rttm", "waveform"),
        ("audio/my call.wav", "rttm/x.rttm", "my%20call"),
        ("far/my call.wav", "out/x.rttm", "..%2Ffar%2Fmy%20call.wav"),
        ("far/my call.wav", "out/x.rttm", "../far/my%20call"),
    ],
)
def test_an_rttm_finds_its_audio_and_leaves_out_overlaps(make, put, audio, listing, name):
    root = make(audio)
    path = put(listing, rttm((name, 1, 0, 3, "Ann Lee"), (name, 1, 2, 3, "bo")))
    expected = [("my call.wav", None, "Ann Lee", 0, 2), ("my call.wav", None, "bo", 3, 5)]
    assert spans(path) == spans(path.parent if "out" in listing else root) == expected


def test_the_sides_of_a_call_are_kept_apart(make, put):
    make("a.sph")
    expected = [("a.sph", 0, "=ann", 0, 3), ("a.sph", 1, "bo", 2, 5)]
    assert spans(put("a.rttm", rttm(("a", 1, 0, 3, "=ann"), ("a", 2, 2, 3, "bo")))) == expected
    text = "file,start,end,speaker,channel\na.sph,0,3,'=ann,1\na.sph,2,5,bo,2\n"
    assert spans(put("a.csv", text)) == expected
    assert spans(put("a.csv", text.replace("a.sph,2,5,bo,2\n", ""))) == expected[:1]


def test_unnamed_speakers_of_two_recordings_are_two_people(make, put):
    root = make("a.wav", "b.wav")
    for name in "ab":
        put(f"{name}.rttm", rttm((name, 1, 0, 1, "speaker%201"), (name, 1, 1, 1, "ann")))
    assert [each[2] for each in spans(root)] == ["speaker 1 of a", "ann", "speaker 1 of b", "ann"]
    listing = put("turns.csv", "file,start,end,speaker\na.wav,0,1,speaker 1\nb.wav,0,1,speaker 1\n")
    assert len({each[2] for each in spans(listing)}) == 2
    with pytest.raises(SpkframeError, match="no audio is named 'c'"):
        load_corpus(put("c.rttm", rttm(("c", 1, 0, 1, "ann"))))


def test_kaldi_segments_count_channels_from_0(make, put):
    put("wav.scp", "r a.sph\n")
    put("segments", "u r 0 0.25 1\nv r 0.25 -1 0\n")
    put("utt2spk", "u ann\nv bo\n")
    assert spans(make("a.sph")) == [("a.sph", 1, "ann", 0, 0.25), ("a.sph", 0, "bo", 0.25, None)]


def test_sre08_as_on_its_two_discs(make, put):
    train, test = "LDC2011S05/data/train", "LDC2011S08/data"
    root = make(f"{train}/data/short2/taa.sph", f"{test}/test/data/short3/xcc.sph")
    put(f"{train}/female/short2.trn", "1001 taa.sph:A\n")
    put(f"{train}/male/short2.trn", "1002 taa.sph:B\n")
    put(f"{train}/male/10sec.trn", "1002 tzz.sph:B\n")
    index = put(f"{test}/trials/short2-short3.ndx", "1001 f xcc.sph:A\n1002 m xcc.sph:A\n")
    keys = f"{test}/keys/NIST_SRE08_KEYS.v0.1"
    put(f"{keys}/model-keys/NIST_SRE08_short2.model.key", "1001,f,taa:a,77\n")
    key = put(
        f"{keys}/trial-keys/NIST_SRE08_short2-short3.trial.key",
        "model_id,segment_id,channel,trial_type,1,2,3,4,5,6,7,8\n"
        "1001,xcc,a,target,N,N,N,N,N,Y,Y,N\n1002,xcc,a,nontarget,N,N,N,N,N,Y,N,N\n",
    )
    for location in (root, key, index):
        corpus = load_corpus(location)
        assert corpus.trials.target.tolist() == [[True], [False]]
        assert corpus.trials.sexes == {"1001": "f", "1002": "m"}
    assert load_corpus(f"{key}#7").trials.models == load_corpus(f"{root}#7").trials.models
    assert spans(f"{key}#7") == [("taa.sph", 0, "1001", 0, None), ("xcc.sph", 0, "1001", 0, None)]


def test_sre16(make, put):
    root = make("data/enrollment/e1.sph", "data/enrollment/e2.sph", "data/test/t1.sph")
    put("docs/sre16_eval_enrollment.tsv", "modelid\tsegment\tside\n1001\te1\ta\n1001\te2\ta\n")
    put("docs/sre16_eval_segment_key.tsv", "segment\tcall_id\ne1\t7\n")
    put("docs/sre16_eval_trials.tsv", "modelid\tsegment\tside\n1001\tt1\ta\n")
    header = "modelid\tsegment\tside\ttargettype\n"
    key = put("docs/sre16_eval_trial_key.tsv", header + "1001\tt1\ta\ttarget\n")
    for location in (root, key):
        assert [each[0] for each in spans(location)] == ["e1.sph", "e2.sph", "t1.sph"]


@pytest.mark.parametrize(
    ("label", "people"),
    [
        (each, 2)
        for each in ("0", "A", "speaker_00", "spk1", "Speaker 1", "SPEAKER_B", "S0", "spk_2")
    ]
    + [(each, 1) for each in ("Al", "1272", "007", "MEE071", "id10270", "P05", "speaker312")],
)
def test_labels_are_local_and_names_are_shared(make, put, label, people):
    make("a.wav", "b.wav")
    turns = [{"file": f"{name}.wav", "start": 0, "end": 1, "speaker": label} for name in "ab"]
    for listing in (
        put("x.rttm", rttm(("a", 1, 0, 1, label), ("b", 1, 0, 1, label))),
        put("x.json", json.dumps(turns)),
        put("x.csv", f"FILE,START,END,SPEAKER,note\na.wav,0,1,{label},\nb.wav,0,1,{label},\n"),
    ):
        assert len({each[2] for each in spans(listing)}) == people
    [alone] = load_corpus(put("x.rttm", rttm(("a", 1, 0, 1, label)))).utterances
    assert (alone.speaker, alone.speaker_is_local) == (label, people == 2)


def test_channel_1_is_a_side_only_for_one_person_of_a_call(tmp_path, put):
    left, right = np.random.default_rng(0).normal(0, 0.1, (2, 8000))
    for name, channels in {"call": (left, right), "stereo": (left, left / 2)}.items():
        soundfile.write(tmp_path / f"{name}.wav", np.column_stack(channels), 8000)

    def channels(*turns):
        return [each[1] for each in spans(put("x.rttm", rttm(*turns)))]

    assert channels(("call", 1, 0, 1, "ann"), ("stereo", 1, 0, 1, "bo")) == [0, None]
    assert channels(("call", 1, 0, 0.5, "ann"), ("call", 1, 0.5, 0.5, "bo")) == [None, None]
    assert channels(("stereo", "A", 0, 1, "ann"), ("call", 2, 0, 1, "bo")) == [0, 1]


@pytest.mark.parametrize("suffix", ["rttm", "csv"])
def test_our_turn_files_find_each_recording_and_side(make, suffix):
    from spkframe.conversations.diarization import save

    files = ["mon/talk.wav", "tue/talk.wav", "my 50% call.wav", "x.wav", "x.flac", "y.wav"]
    root = make(*files, "out/talk.wav")
    audio = [AudioFile(root / each, 1 if each == "y.wav" else None) for each in files]
    sides = [0, None, None, None, None, None]
    results = [
        Diarization(each, [Turn(0, 1, "ann", channel=side)])
        for each, side in zip(audio, sides, strict=True)
    ]
    save(results, listing := root / "out" / f"found.{suffix}")
    found = [each.recording for each in load_corpus(listing).utterances]
    assert [each.path.resolve() for each in found] == [each.path.resolve() for each in audio]
    assert [each.channel for each in found] == [0, None, None, None, None, 1]
    if suffix == "rttm":
        names = [line.split()[1] for line in listing.read_text().splitlines()]
        assert names == ["mon_talk", "tue_talk", "my%2050%%20call", "x", "x_2", "y"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
@pytest.mark.parametrize(
    ("pipe", "listing", "text"),
    [
        ("a.ark", "x.scp", "ann-1 a.ark:0"),
        ("a.npy", "x.scp", "ann-1 a.npy"),
        ("a.npy", "x.csv", "path,speaker\na.npy,ann"),
        ("a.rttm", "x.json", '{"audio_filepath": "a.wav", "rttm_filepath": "a.rttm"}'),
        ("utt2spk", "wav.scp", "a a.wav"),
    ],
)
def test_a_list_that_names_a_pipe_is_refused(make, put, pipe, listing, text):
    root = make("a.wav")
    os.mkfifo(root / pipe)
    path = put(listing, text)
    with pytest.raises(SpkframeError, match="a pipe or a device"):
        load_corpus(root if listing == "wav.scp" else path)
