import re
from itertools import pairwise

import pytest

from made_up_transcripts import said, subtitles

ROWS = [(0, "how are you"), (2, "today fine"), (4, "yes"), (4.5, "yes"), (5, "thanks")]


def rolled(rows=ROWS, flashes=True, height=2):
    """Each cue's start, end and text. A row ends where the next begins."""
    cues, above = [], []
    for (start, text), (end, _) in pairwise([*rows, (6, "")]):
        cues.append((start, end - 0.01, "\n".join([*(above or [" "]), text])))
        above = [*above, re.sub("<.*?>", "", text)][1 - height :]
        if flashes:
            cues.append((end - 0.01, end, "\n".join([*above, " "])))
    return cues


@pytest.mark.parametrize("suffix", [".srt", ".vtt", ".json"])
@pytest.mark.parametrize("layout", [{}, {"flashes": False}, {"flashes": False, "height": 3}])
def test_each_row_is_said_once(name, saved, layout, suffix):
    named = name(subtitles(*rolled(**layout)))
    assert [(line.start, line.text) for line in named] == ROWS
    assert said(name(saved(named, suffix))) == said(named)


def test_the_cues_are_numbered_again(name, saved):
    assert re.findall(r"(?m)^\d+$", saved(name(subtitles(*rolled())), ".srt")) == list("12345")


def test_times_inside_a_row_split_it(name, saved):
    rows = [
        (0, "how<00:00:00.500><c> are</c><00:00:01.000><c> you</c>"),
        (2, "and<00:00:02.500><c> R&amp;D</c><00:00:03.000><c> all</c><00:00:03.500><c> fine</c>"),
        (4, "thanks"),
    ]
    named = name("WEBVTT\n\n" + subtitles(*rolled(rows)).replace(",", "."))
    expected = [("Ann", "how are you"), ("Ann", "and R&D"), ("Bo", "all fine"), ("Bo", "thanks")]
    assert said(named) == said(name(saved(named, ".vtt"))) == expected
    cue = "00:00:03.000 --> 00:00:03.990\n<v Bo><c>all</c><00:00:03.500><c> fine</c>\n"
    assert cue in saved(named, ".vtt")


@pytest.mark.parametrize(
    "texts",
    [
        ["No."] * 5,
        ["No.", "No.\nI said no."],
        ["Row on,\nrow on."] * 4,
        ["Who?\nMe?", "Me?\nNever.", "Yes, you.", "Well.", "Go on."],
    ],
)
def test_a_person_may_repeat_a_line(name, texts):
    named = name(subtitles(*((at, at + 1, text) for at, text in enumerate(texts))))
    assert [line.text for line in named] == texts


def test_a_row_that_stays_up_was_said_before_the_next(name):
    cues = [(0, 3, "a"), (2, 5, "b"), (3, 6, "c"), (5, 7, "d"), (6, 8, "e")]
    named = name(subtitles(*cues))
    assert [line.speaker for line in named] == ["Ann", "Ann", "Bo", "Bo", "Bo"]
    assert [(line.start, line.end, line.text) for line in named] == cues


def test_a_row_may_begin_with_someones_last_word(name):
    row = "today<00:00:04.400><c> very</c><00:00:05.000><c> well</c>"
    cues = subtitles(*rolled([(0, "how are you"), (2.5, row)]))
    named = name("WEBVTT\n\n" + cues.replace(",", "."), [(0, 3, "Ann"), (4.8, 6, "Bo")])
    assert said(named)[1:] == [("Ann", "today"), ("Bo", "very well")]


def test_a_row_that_comes_again_after_a_break_was_said_again(name):
    cues = [(0, 1, "Go\nOn"), (1, 2, "On\nGo"), (4, 5, "Go\nHome")]
    assert [line.text for line in name(subtitles(*cues))] == [text for *_, text in cues]
