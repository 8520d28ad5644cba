import json

import pytest

from made_up_transcripts import SRT, VTT, said, subtitles


def test_srt_gains_only_labels(name, saved):
    expected = SRT.replace("<i>", "[Ann]: <i>").replace("[Laughter]", "[Bo]: [Laughter]")
    assert saved(name(SRT), ".srt") == expected
    assert saved(name(expected), ".srt") == expected


def test_webvtt_gains_only_voices(name, saved):
    expected = VTT.replace("<c.red>", "<v Ann><c.red>").replace("It <", "<v Bo>It <")
    assert saved(name(VTT), ".vtt") == expected
    assert saved(name(expected), ".vtt") == expected


def test_subtitles_convert(name, saved):
    assert "<v Ann><i>Is x &lt; y &amp; z?</i>\n42\n" in saved(name(SRT), ".vtt")
    assert "1\n00:00:00,500 --> 00:00:02,500\n[Ann]: Is <i>x < y & z?</i>\n" in saved(
        name(VTT), ".srt"
    )
    last = json.loads(saved(name(VTT), ".json"))["segments"][1]
    assert last == {"id": 1, "start": 3.25, "end": 5, "text": " It is.", "speaker": "Bo"}


@pytest.mark.parametrize("label", ["[SPEAKER_00]: ", "(speaker 1)", "<v Speaker0>"])
def test_other_programs_labels_are_replaced(name, label):
    assert said(name(f"WEBVTT\n\n00:01.000 --> 00:02.000\n{label}Hello")) == [("Ann", "Hello")]


@pytest.mark.parametrize("suffix", [".srt", ".vtt"])
def test_a_name_stays_text(name, saved, suffix):
    turns = [(0, 6, "<b>A]: &\n\n--> {x}")]
    once = saved(name(SRT, turns), suffix)
    assert "<b>" not in once
    assert [line.text for line in name(once)] == [line.text for line in name(SRT)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows(name, encoding):
    assert name(SRT.replace("\n", "\r\n").encode(encoding)).lines == name(SRT).lines


def times(transcript):
    return [(line.start, line.end) for line in transcript]


@pytest.mark.parametrize(
    ("timings", "expected"),
    [
        (["0:0:0.0 --> 0:0:2.90", "0:0:3.80 --> 0:0:5.320"], [(0, 2.09), (3.08, 5.32)]),
        (["0:00:01.5 --> 0:00:02.90", "0:10:13.80 --> 0:10:15.30"], [(1.5, 2.9), (613.8, 615.3)]),
        (["0:1.5 --> 0:2.25"], [(1.5, 2.25)]),
        (["00:01 --> 00:02", "00:04 --> 00:05"], [(1, 2), (4, 5)]),
    ],
)
def test_only_unpadded_times_count_milliseconds(name, timings, expected):
    content = "WEBVTT\n\n" + "".join(f"{timing}\n<v Cy>Hi</v>\n\n" for timing in timings)
    assert times(name(content, [(0, 700, "Ann")])) == expected


@pytest.mark.parametrize(
    ("start", "end", "expected"), [(3, 2.9, (3, 3)), (3, 0, (3, 3)), (5, 3, (3, 5))]
)
def test_a_cue_that_ends_before_it_starts(name, start, end, expected):
    named = name(subtitles((0, 3, "One"), (start, end, "Two"), (5, 6, "Three")))
    assert said(named) == [("Ann", "One"), ("Bo", "Two"), ("Bo", "Three")]
    assert times(named)[1] == expected


def test_a_mistyped_start_does_not_make_a_long_cue(name):
    named = name(subtitles((0, 3, "One"), (53.5, 4, "Two"), (5, 6, "Three")))
    assert (said(named)[1], times(named)[1]) == (("Bo", "Two"), (4, 4))


def test_whole_seconds_after_a_cues_number_are_times(name):
    named = name("1\n00:00:00,000 --> 00:00:02,000\nOne\n2\n00:00:04 --> 00:00:05\nTwo\n")
    assert said(named) == [("Ann", "One"), ("Bo", "Two")]


@pytest.mark.parametrize("above", ["", "The plan:\n"])
@pytest.mark.parametrize("text", ["10:30 -> lunch", "10:30 --> 11:00 lunch", "9:15:00 -> go"])
def test_a_time_of_day_is_text(name, saved, above, text):
    named = name(subtitles((0, 2, above + text), (4, 5, "Fine")))
    assert said(named) == [("Ann", above + text), ("Bo", "Fine")]
    assert said(name(saved(named, ".vtt"))) == said(named)


def test_an_arrow_to_a_word_is_text_anywhere(name):
    content = "WEBVTT\n\nNOTE\n9:00 -> start\n\n00:01 --> 00:02\n \n10:30 -> lunch\n"
    assert said(name(content)) == [("Ann", "10:30 -> lunch")]


@pytest.mark.parametrize(
    "texts",
    [
        ["[inaudible]: well"],
        ["[Inaudible 00:01]: well", "[CROSSTALK]: so"],
        ["[door slams]: well", "so", "[door slams]: then", "no", "yes"],
        ["[Gelächter]: also", "ja"],
    ],
)
def test_a_remark_in_brackets_is_not_a_label(name, saved, texts):
    named = name(subtitles(*((at, at + 1, text) for at, text in enumerate(texts))))
    assert [line.text for line in named] == texts
    assert said(name(saved(named, ".srt"))) == said(named)


@pytest.mark.parametrize("labels", [["Cy", "Cy"], ["speaker 1", "SPEAKER_01"], ["cy", "di", "cy"]])
def test_labels_on_only_some_cues_are_replaced(name, labels):
    texts = [*(f"[{label}]: Hi" for label in labels), "Hi", "Hi"]
    named = name(subtitles(*((at, at + 1, text) for at, text in enumerate(texts))))
    assert {line.text for line in named} == {"Hi"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["", "\n", "\n\n"])
@pytest.mark.parametrize("header", ["", "WEBVTT\nLanguage: en\n\n"])
def test_joined_files(name, saved, encoding, ending, header):
    first = header + subtitles((0, 2, "One")).rstrip() + ending
    second = header + subtitles((4, 5, "Two"))
    named = name(first.encode(encoding) + second.encode(encoding))
    assert said(named) == said(name(saved(named, ".vtt"))) == [("Ann", "One"), ("Bo", "Two")]
