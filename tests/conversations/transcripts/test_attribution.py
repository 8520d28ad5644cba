import json
import random
import re

import pytest

from made_up_transcripts import TURNS, said, segment


def test_a_language_without_spaces(name):
    named = name([segment("你 好 吗 ？ 「 很 好 」", 1.5, gap=""), segment("谢 谢", 5.5, gap="")])  # noqa: RUF001
    assert str(named) == "[00:00:01] Ann: 你好吗？\n\n[00:00:03] Bo: 「很好」谢谢"  # noqa: RUF001


@pytest.mark.parametrize(
    ("words", "start", "turns", "expected"),
    [
        ("a b c d", 1.5, TURNS, ["Ann"]),
        ("a b c d", 2.5, TURNS, ["Bo"]),
        ("a b c? Yes.", 1.5, TURNS, ["Ann", "Bo"]),
        ("a b c d e f", 0, [(0, 1, "Ann"), (1, 2, "Bo"), (2, 3, "Ann")], ["Ann", "Bo", "Ann"]),
        ("a b c d e f", 0, [(0, 3, "Ann"), (1, 2, "Bo")], ["Ann"]),
        ("a b c d e f", 0, [(0, 2, "Ann"), (1, 3, "Bo")], ["Ann", "Bo"]),
        ("oh yes", 1, [(0, 9, "Ann"), (1, 2, "Bo")], ["Bo"]),
        ("a b", 7, TURNS, ["Bo"]),
    ],
)
def test_strays_overlaps_and_pauses(name, words, start, turns, expected):
    assert [line.speaker for line in name([segment(words, start)], turns)] == expected


def test_a_change_in_an_overlap_falls_between_sentences(name):
    named = name([segment("a b c. D e f", 0)], [(0, 2.5, "Ann"), (1, 3, "Bo")])
    assert said(named) == [("Ann", "a b c."), ("Bo", "D e f")]


@pytest.mark.parametrize("seed", range(40))
def test_no_word_is_lost_changed_or_moved(name, saved, seed):
    rng = random.Random(seed)
    pool = [
        "the",
        "a",
        "42",
        "No.",
        "Zoë,",
        "x<y",
        "R&D",
        "-->",
        "?",
        "你",
        "好。",
        "(so",
        "😀",
        "\\N",
    ]
    segments = []
    for start in range(0, 24, 4):
        words = " ".join(rng.choices(pool, k=rng.randint(1, 12)))
        segments.append(segment(words, start, 0.3, rng.choice([" ", " ", "", "\n"])))
        for word in segments[-1]["words"]:
            if rng.random() < 0.2:
                del word["start"], word["end"]
            elif rng.random() < 0.1:
                word["start"] = word["end"] = rng.uniform(0, 24)
            elif rng.random() < 0.1:
                word["word"] = "corrected"
    turns = [(at, at + rng.uniform(0.2, 2.5), rng.choice("ABC")) for at in range(24)]
    named, text = name({"segments": segments}, turns), "".join(each["text"] for each in segments)
    after = json.loads(saved(named, ".json"))["segments"]
    assert "".join(each["text"] for each in after) == text
    words = [word for each in after for word in each["words"]]
    assert all(word.pop("speaker") in "ABC" for word in words)
    assert words == [word for each in segments for word in each["words"]]
    times = [each[key] for each in after for key in ("start", "end")]
    assert times == sorted(times)
    for suffix in (".srt", ".vtt"):
        again = name(saved(named, suffix), turns)
        assert [line.text.split() for line in again] == [line.text.split() for line in named]
    assert re.sub(r"\[[\d:]+\] [ABC]:|\s", "", saved(named, ".txt")) == "".join(text.split())


def with_times(*words):
    """A segment, from each word's text, start and end."""
    timed = [{"word": f" {text}", "start": start, "end": end} for text, start, end in words]
    text = "".join(word["word"] for word in timed)
    return {"start": words[0][1], "end": words[-1][2], "text": text, "words": timed}


@pytest.mark.parametrize("pause", [1, 20])
@pytest.mark.parametrize("first", [(2.7, 2.9), (3, 3.2), (2.7, 3.9)])
@pytest.mark.parametrize("rest", [["thanks."], ["thank", "you."]])
def test_a_first_word_timed_before_the_pause_stays_with_its_sentence(name, pause, first, rest):
    turns = [(0, 3, "Ann"), (3 + pause, 6 + pause, "Bo")]
    question = [("All", 0, 1), ("well?", 1, 2.7)]
    reply = [("Fine,", *first), *((word, 3.5 + pause, 4 + pause) for word in rest)]
    expected = [("Ann", "All well?"), ("Bo", " ".join(["Fine,", *rest]))]
    assert said(name([with_times(*question, *reply)], turns)) == expected
    assert said(name([with_times(*question), with_times(*reply)], turns)) == expected


def test_a_last_word_timed_after_the_pause_stays_with_its_sentence(name):
    line = with_times(("Is", 0, 1), ("all", 1, 2), ("well?", 5, 5.2), ("It", 5.2, 6), ("is.", 6, 7))
    named = name([line], [(0, 3, "Ann"), (5, 8, "Bo")])
    assert said(named) == [("Ann", "Is all well?"), ("Bo", "It is.")]


def test_a_first_word_that_is_a_turn_is_not_moved(name):
    line = with_times(("Yes,", 0, 0.4), ("so", 2, 2.5), ("then.", 2.5, 3))
    named = name([line], [(0, 0.5, "Ann"), (2, 5, "Bo")])
    assert said(named) == [("Ann", "Yes,"), ("Bo", "so then.")]


def test_words_timed_without_the_pauses_are_spread_over_their_lines_speech(name, saved):
    turns = [(0, 1, "Ann"), (4, 5, "Bo"), (8, 10, "Ann"), (15, 16, "Bo"), (20, 21, "Ann")]
    lines = [
        segment("a b c d", 0) | {"end": 5},
        segment("e f g h i j", 2) | {"start": 5, "end": 16},
        segment("k l", 5) | {"start": 16, "end": 21},
    ]
    named = name(lines, turns)
    assert [line.speaker for line in named] == ["Ann", "Bo", "Ann", "Bo", "Ann"]
    assert [line.text.strip() for line in named] == ["a b", "c d", "e f g h", "i j", "k l"]
    written = json.loads(saved(named, ".json"))
    starts = [word["start"] for line in written for word in line["words"]]
    assert starts == [index / 2 for index in range(12)]
    assert said(name(written, turns)) == said(named)


@pytest.mark.parametrize("times", [[0, 0, 0, 0], [4, 0.5, 5, 5.5], [0, 0.5, 1, 1.5]])
def test_word_times_outside_their_line_do_not_overrule_it(name, times):
    line = with_times(*((word, at, at) for word, at in zip("abcd", times, strict=True)))
    lines = [segment("x y", 0), segment("x y", 1), line | {"start": 4, "end": 6}]
    assert said(name(lines))[2:] == [("Bo", "a b c d")]


def test_word_times_inside_a_loose_line_are_believed(name):
    named = name([segment("a b c d", 2) | {"start": 0, "end": 12}], [(0, 3, "Ann"), (3, 12, "Bo")])
    assert said(named) == [("Ann", "a b"), ("Bo", "c d")]


def test_a_title_ends_no_sentence(name):
    named = name([segment("I met with the Mr. Smith oh did you", 0)])
    assert said(named) == [("Ann", "I met with the Mr. Smith"), ("Bo", "oh did you")]
