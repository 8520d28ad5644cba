"""Catches test audio that a system would also learn from."""

from dataclasses import replace

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.text import counted
from spkframe.corpora.copies import Copies, in_trials
from spkframe.data.corpus import Split

SHOWN = 5
MOST_TRIALS_DROPPED = 0.01
"""A published list of pairs cannot be mended by its user, and may well hold a few copies."""


def without_leaks(split: Split, copies: Copies, corpus: str) -> tuple[Split, bool]:
    """The split, and whether its tests also enrol other models. A leak is an error."""
    tuning = () if split.tuning is None else (*split.tuning.enrolments, *split.tuning.tests)
    learned = (*split.background, *tuning)
    enrolled = copies.overlaps(split.enrolments, split.tests)
    leaking = in_trials(enrolled, split.trials)
    trials = split.trials
    if (
        trials
        and not trials.is_matrix
        and 0 < len(leaking) <= MOST_TRIALS_DROPPED * trials.test.size
    ):
        split, leaking = _without_trials(split, leaking), []
    clashes = [(split.enrolments[model], split.tests[test]) for model, test in leaking]
    clashes += [
        (learned[each], split.tests[t]) for each, t in copies.overlaps(learned, split.tests)
    ]
    if split.tuning is not None:
        others = split.tuning.background
        clashes += [(others[each], tuning[t]) for each, t in copies.overlaps(others, tuning)]
    if clashes:
        lines = [f"{corpus}: the same audio is on both sides of the protocol:"]
        lines += [
            f"  '{test.name}' ({test.spans[0].recording}) is also in '{other.name}'"
            for other, test in clashes[:SHOWN]
        ]
        lines += [f"  and {len(clashes) - SHOWN:,} more"] if len(clashes) > SHOWN else []
        lines += ["Remove it from one side. `spkframe corpus` lists every copy."]
        raise SpkframeError("\n".join(lines))
    return split, bool(enrolled)


def _without_trials(split: Split, pairs: list[tuple[int, int]]) -> Split:
    assert split.trials is not None
    trials, width = split.trials, len(split.tests)
    listed = trials.model.astype(np.int64) * width + trials.test
    kept = ~np.isin(listed, [model * width + test for model, test in pairs])
    trials = replace(
        trials, model=trials.model[kept], test=trials.test[kept], target=trials.target[kept]
    )
    note = (
        f"Left out: {counted(int((~kept).sum()), 'trial')} with the same audio on both sides. "
        "`spkframe corpus` lists every copy."
    )
    return replace(split, trials=trials, notes=(*split.notes, note))
