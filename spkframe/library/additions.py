"""Recordings that are about to be enrolled, and whether they sound like the people named."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe.data.arrays import Floats
from spkframe.data.corpus import Span
from spkframe.data.recording import Recording
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.enrolled import EnrolledSystem
from spkframe.library.contents import Contents, StoredRecording

MAX_REFERENCES = 5
"""How many of a new speaker's recordings are tried as the one that the others must match."""
OTHER_PERSON_RATIO = -4.0
"""A recording is refused below this, where it is over fifty times likelier from someone else."""
SAME_PERSON_MARGIN = 3.0
"""A new speaker who scores this far above the threshold on another's model gets a note."""
TESTS_AT_ONCE = 256

Spans = tuple[Span, ...]
"""One speaker's parts of one recording, in order."""


@dataclass(frozen=True, eq=False)
class Addition:
    name: str
    recording: Recording
    stored: StoredRecording
    notes: Sequence[str]
    marked: Spans | None = None
    """The turns as they were given, if overlapped time was cut from them."""


def with_additions(
    contents: Contents, new: Sequence[Addition], workers: Workers
) -> tuple[Contents, dict[str, str]]:
    """As `Contents.with_recordings`."""
    recordings = dict(contents.recordings)
    for addition in new:
        recordings[addition.name] = (*recordings.get(addition.name, ()), addition.stored)
    return contents.with_recordings(recordings, workers)


def unlike_their_speakers(
    contents: Contents, new: Sequence[Addition], workers: Workers
) -> dict[Addition, float]:
    """Those with a negative log-likelihood ratio for their speaker. It needs a calibration.

    Each gets the ratio of its speaker against the likeliest alternative: a stranger, another of
    the library's speakers, or whoever speaks in the recordings that are clearly someone else's.
    """
    if not contents.calibrated:
        return {}
    unlike = {each: ratio for each, ratio in _speaker_ratios(contents, new).items() if ratio < 0}
    if not unlike:
        return {}
    library, _ = with_additions(contents, [each for each in new if each not in unlike], workers)
    names, thresholds = np.array(list(library.recordings)), library.thresholds_of(0)
    assert thresholds is not None
    scores = _scores(library.enrolled, [[addition.stored] for addition in unlike])
    for addition, margins in zip(unlike, scores.T - thresholds.identify, strict=True):
        unlike[addition] -= np.nanmax(margins[names != addition.name], initial=0)
    for additions in _by_name(unlike).values():
        refused = [each for each in additions if unlike[each] < OTHER_PERSON_RATIO]
        doubtful = [each for each in additions if each not in refused]
        if refused and doubtful:
            for addition, ratio in _ratios(contents.enrolled, refused, doubtful).items():
                unlike[addition] -= max(ratio, 0)
    return unlike


def _by_name(additions: Iterable[Addition]) -> dict[str, list[Addition]]:
    by_name = defaultdict(list)
    for addition in additions:
        by_name[addition.name].append(addition)
    return by_name


def _speaker_ratios(contents: Contents, new: Sequence[Addition]) -> dict[Addition, float]:
    """Against what each one's speaker has already. Of a new speaker's, only the outliers'."""
    ratios: dict[Addition, float] = {}
    for name, additions in _by_name(new).items():
        if name in contents.recordings:
            scores = _scores(contents.enrolled, [[addition.stored] for addition in additions])
            row = list(contents.recordings).index(name)
            ratios.update(zip(additions, scores[row].tolist(), strict=True))
        elif len(additions) > 1:
            ratios |= _outliers(contents.enrolled, additions)
    return ratios


def _outliers(enrolled: EnrolledSystem, new: Sequence[Addition]) -> dict[Addition, float]:
    """A new speaker's recordings that do not match the others, with their ratios.

    The model starts from the most typical recording, and adds those that match. If each were
    compared with all the rest, two recordings of one impostor would both pass.
    """

    def typicality(reference: Addition) -> tuple[int, float]:
        ratios = _ratios(enrolled, [reference], [each for each in new if each is not reference])
        return sum(ratio >= 0 for ratio in ratios.values()), reference.stored.seconds

    accepted = [max(new[:: math.ceil(len(new) / MAX_REFERENCES)], key=typicality)]
    rest = [each for each in new if each is not accepted[0]]
    while rest:
        ratios = _ratios(enrolled, accepted, rest)
        matching = sorted((e for e in rest if ratios[e] >= 0), key=lambda each: -ratios[each])
        if not matching:
            return ratios
        # The best join first, so that the doubtful ones are scored on a better model.
        joining = matching[: len(accepted)]
        accepted += joining
        rest = [each for each in rest if each not in joining]
    return {}


def _ratios(
    enrolled: EnrolledSystem, model: Sequence[Addition], tests: Sequence[Addition]
) -> dict[Addition, float]:
    """Of each test against one person alone, with 0 where the system gives no score."""
    alone, _ = enrolled.with_speakers({"": [each.stored.features for each in model]}, Workers())
    scores = _scores(alone, [[test.stored] for test in tests])
    ratios = np.nan_to_num(scores[0]) if len(scores) else np.zeros(len(tests))
    return dict(zip(tests, ratios.tolist(), strict=True))


def names_of_one_voice(before: Contents, after: Contents) -> Iterator[tuple[str, str]]:
    """Each new name whose voice another name has too, with that name. It needs a calibration."""
    new = [name for name in after.recordings if name not in before.recordings]
    if not after.calibrated or not new:
        return
    reported: set[str] = set()
    # A speaker's own model lowers the others' scores, so the library without it is tried first.
    for contents in [before] * bool(before.recordings) + [after] * (len(new) > 1):
        names, thresholds = list(contents.recordings), contents.thresholds_of(0)
        assert thresholds is not None
        scores = _scores(contents.enrolled, [after.recordings[name] for name in new])
        for name, column in zip(new, scores.T, strict=True):
            rows = np.flatnonzero(column > thresholds.identify + SAME_PERSON_MARGIN)
            others = (names[row] for row in rows[np.argsort(-column[rows])] if names[row] != name)
            for other in islice(others, name not in reported):
                reported |= {name, other}
                yield name, other


def _scores(enrolled: EnrolledSystem, groups: Sequence[Sequence[StoredRecording]]) -> Floats:
    """[speaker, group] with NaN where the system gives no score. Each group is one test."""
    tests = [enrolled.joined([each.features for each in group]) for group in groups]
    batches = (tests[at : at + TESTS_AT_ONCE] for at in range(0, len(tests), TESTS_AT_ONCE))
    try:
        return np.hstack([enrolled.scores(batch).scores.values for batch in batches])
    except SpkframeError:  # The system needs more speakers.
        return np.full((len(enrolled.speakers), len(groups)), np.nan)
