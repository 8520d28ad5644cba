"""Checks on who is being enrolled. They need likelihood ratios, so other systems go without."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe.data.arrays import Floats
from spkframe.engine.enrolled import EnrolledSystem
from spkframe.engine.workers import Workers
from spkframe.library.contents import Contents, Source

NOT_THEM = -4.0
"""The log-likelihood ratio below which a recording is plainly not an enrolled speaker."""
NOT_ONE_PERSON = -6.0
"""The same among a new speaker's recordings, of which none is known to be right."""
FOLDS = 5
SURELY_KNOWN = 3.0
"""How far above the threshold another speaker must score to be pointed out."""
TESTS_AT_ONCE = 256


def other_people(contents: Contents, name: str, new: Sequence[Source]) -> list[Source]:
    """Those of the `new` recordings that are plainly not of this speaker."""
    if not contents.calibrated:
        return []
    enrolled = contents.enrolled
    if name in contents.sources:
        scores = _scores(enrolled, [[each] for each in new])[list(contents.sources).index(name)]
        return [each for each, score in zip(new, scores, strict=True) if score < NOT_THEM]
    suspects = []
    for fold in range(min(FOLDS, len(new)) if len(new) > 1 else 0):
        rest = [each.features for index, each in enumerate(new) if index % FOLDS != fold]
        alone = enrolled.with_speakers({name: rest}, Workers())[0]
        scores = _scores(alone, [[each] for each in new[fold::FOLDS]]).ravel()
        suspects += [
            e for e, s in zip(new[fold::FOLDS], scores, strict=False) if s < NOT_ONE_PERSON
        ]
    return suspects


def known_voices(before: Contents, after: Contents) -> Iterator[tuple[str, str]]:
    """Each new name whose voice another name has too, with that name."""
    new = [name for name in after.sources if name not in before.sources]
    if not after.calibrated or not new:
        return
    said: set[str] = set()
    # A speaker's own model lowers the others' scores, so the library without it is asked first.
    for contents in [before] * bool(before.sources) + [after] * (len(new) > 1):
        names, thresholds = list(contents.sources), contents.thresholds_of(0)
        assert thresholds is not None
        scores = _scores(contents.enrolled, [after.sources[name] for name in new])
        for name, column in zip(new, scores.T, strict=True):
            rows = np.flatnonzero(column > thresholds.identify + SURELY_KNOWN)
            others = (names[row] for row in rows[np.argsort(-column[rows])] if names[row] != name)
            for other in islice(others, name not in said):
                said |= {name, other}
                yield name, other


def _scores(enrolled: EnrolledSystem, groups: Sequence[Sequence[Source]]) -> Floats:
    """[speaker, group] with NaN where there is no telling."""
    tests = [enrolled.as_test([source.features for source in group]) for group in groups]
    batches = (tests[at : at + TESTS_AT_ONCE] for at in range(0, len(tests), TESTS_AT_ONCE))
    try:
        return np.hstack([enrolled.scores(batch).scores.values for batch in batches])
    except SpkframeError:  # The system needs more speakers.
        return np.full((len(enrolled.speakers), len(groups)), np.nan)
