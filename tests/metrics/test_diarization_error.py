from dataclasses import astuple
from itertools import permutations

import numpy as np
import pytest

from spkframe import SpkframeError
from spkframe.lists import Turn
from spkframe.metrics import diarization_error


def random_turns(rng, speakers):
    """Times are tenths of a second. People overlap each other, but not themselves."""
    return [
        Turn(start / 10, end / 10, speaker)
        for speaker in speakers[: rng.integers(1, 5)]
        for start, end in np.sort(rng.choice(200, 8, replace=False)).reshape(-1, 2)
    ]


@pytest.mark.parametrize("collar", [0, 0.2])
@pytest.mark.parametrize("seed", range(8))
def test_it_agrees_with_a_loop_over_frames(seed, collar):
    rng = np.random.default_rng(seed)
    detected, true = random_turns(rng, "wxyz"), random_turns(rng, "abcd")
    times = np.arange(0.05, 20, 0.1)
    every = [
        [
            {turn.speaker for turn in side if turn.start < time < turn.end}
            for side in (detected, true)
        ]
        for time in times
    ]
    edges = np.array([(turn.start, turn.end) for turn in true]).ravel()
    frames = [
        speakers
        for speakers, time in zip(every, times, strict=True)
        if min(abs(time - edges)) > collar
    ]

    def agreement(order, frames):
        return sum(len({order["wxyz".index(n)] for n in said} & spoken) for said, spoken in frames)

    # Speakers are paired before the collars are taken out, and pairings may tie.
    totals = {order: agreement(order, every) for order in permutations("abcd")}
    best = [order for order in totals if totals[order] == max(totals.values())]
    said, spoken = np.array([list(map(len, frame)) for frame in frames]).T
    counts = spoken, (spoken - said).clip(0), (said - spoken).clip(0), np.minimum(said, spoken)
    expected = [(np.sum(counts, axis=1) - [0, 0, 0, agreement(o, frames)]) / 10 for o in best]
    assert astuple(diarization_error(detected, true, collar)) in list(map(pytest.approx, expected))


def test_a_speaker_does_not_overlap_with_themself():
    whole, parts = [Turn(0, 10, "a")], [Turn(0, 6, "x"), Turn(4, 10, "x")]
    assert astuple(diarization_error(parts, whole)) == (10, 0, 0, 0)
    assert astuple(diarization_error(whole, parts)) == (10, 0, 0, 0)
    assert astuple(diarization_error([], parts, 0.5, [(0, 5), (4, 5), (8, 20)])) == (5, 5, 0, 0)


@pytest.mark.filterwarnings("ignore:'uem' was approximated")
@pytest.mark.parametrize("collar", [0, 0.25])
def test_it_agrees_with_pyannote(collar):
    metrics = pytest.importorskip("pyannote.metrics.diarization")
    from pyannote.core import Annotation, Segment

    rng = np.random.default_rng(0)
    for _ in range(15):
        sides = [random_turns(rng, "wxyz"), random_turns(rng, "abcd")]
        detected, true = Annotation(), Annotation()
        for annotation, turns in zip((detected, true), sides, strict=True):
            for track, turn in enumerate(turns):
                annotation[Segment(turn.start, turn.end), track] = turn.speaker
        # pyannote's collar is the whole width.
        theirs = metrics.DiarizationErrorRate(collar=2 * collar)(true, detected, detailed=True)
        parts = [theirs[key] for key in ("total", "missed detection", "false alarm", "confusion")]
        # With a collar, pyannote pairs speakers in another way than md-eval.
        count = 3 if collar else 4
        ours = astuple(diarization_error(*sides, collar))
        assert ours[:count] == pytest.approx(parts[:count], abs=1e-4)


def test_silence_on_either_side():
    turns = [Turn(1, 3, "ann")]
    assert astuple(diarization_error([], turns)) == (2, 2, 0, 0)
    assert diarization_error(turns, []).rate == 1
    assert diarization_error([], []).rate == 0
    with pytest.raises(SpkframeError, match="collar"):
        diarization_error(turns, turns, -1)
