"""Checks on who is being enrolled. They need likelihood ratios, so other systems go without."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe.data.arrays import Floats
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.enrolled import EnrolledSystem
from spkframe.library.contents import Contents, StoredRecording

REFERENCES = 5
"""How many of a new speaker's recordings are tried as the one that the others must match."""
SURELY_KNOWN = 3.0
"""How far above the threshold another speaker must score to be pointed out."""
TESTS_AT_ONCE = 256


def other_people(
    contents: Contents, name: str, new: Sequence[StoredRecording]
) -> list[StoredRecording]:
    """Those of the `new` recordings whose log-likelihood ratio for this speaker is negative."""
    if not contents.calibrated:
        return []
    if name not in contents.recordings:
        return _outliers(contents.enrolled, new) if len(new) > 1 else []
    scores = _scores(contents.enrolled, [[each] for each in new])
    own = scores[list(contents.recordings).index(name)]
    return [each for each, score in zip(new, own, strict=True) if score < 0]


def _outliers(enrolled: EnrolledSystem, new: Sequence[StoredRecording]) -> list[StoredRecording]:
    """A new speaker starts from their most typical recording, and grows by those that match.

    Comparing each with all the rest would let two recordings of one stranger vouch for each other.
    """

    def against(model: Sequence[StoredRecording], tests: Sequence[StoredRecording]) -> Floats:
        """[test] with 0 where there is no telling."""
        alone = enrolled.with_speakers({"": [each.features for each in model]}, Workers())[0]
        scores = _scores(alone, [[each] for each in tests])
        return np.nan_to_num(scores[0]) if len(scores) else np.zeros(len(tests))

    def typicality(reference: StoredRecording) -> tuple[int, float]:
        scores = against([reference], [each for each in new if each is not reference])
        return int((scores >= 0).sum()), reference.seconds

    accepted = [max(new[:: -(-len(new) // REFERENCES)], key=typicality)]
    rest = [each for each in new if each is not accepted[0]]
    while rest:
        scores = dict(zip(rest, against(accepted, rest), strict=True))
        matching = sorted((e for e in rest if scores[e] >= 0), key=lambda each: -scores[each])
        if not matching:
            break
        # The best join first, so that the doubtful ones meet a better model.
        joining = matching[: len(accepted)]
        accepted += joining
        rest = [each for each in rest if each not in joining]
    return rest


def known_voices(before: Contents, after: Contents) -> Iterator[tuple[str, str]]:
    """Each new name whose voice another name has too, with that name."""
    new = [name for name in after.recordings if name not in before.recordings]
    if not after.calibrated or not new:
        return
    said: set[str] = set()
    # A speaker's own model lowers the others' scores, so the library without it is asked first.
    for contents in [before] * bool(before.recordings) + [after] * (len(new) > 1):
        names, thresholds = list(contents.recordings), contents.thresholds_of(0)
        assert thresholds is not None
        scores = _scores(contents.enrolled, [after.recordings[name] for name in new])
        for name, column in zip(new, scores.T, strict=True):
            rows = np.flatnonzero(column > thresholds.identify + SURELY_KNOWN)
            others = (names[row] for row in rows[np.argsort(-column[rows])] if names[row] != name)
            for other in islice(others, name not in said):
                said |= {name, other}
                yield name, other


def _scores(enrolled: EnrolledSystem, groups: Sequence[Sequence[StoredRecording]]) -> Floats:
    """[speaker, group] with NaN where there is no telling."""
    tests = [enrolled.as_test([source.features for source in group]) for group in groups]
    batches = (tests[at : at + TESTS_AT_ONCE] for at in range(0, len(tests), TESTS_AT_ONCE))
    try:
        return np.hstack([enrolled.scores(batch).scores.values for batch in batches])
    except SpkframeError:  # The system needs more speakers.
        return np.full((len(enrolled.speakers), len(groups)), np.nan)
