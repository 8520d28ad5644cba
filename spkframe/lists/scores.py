"""Anyone's score file, in the order of a trial list."""

from pathlib import Path

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe.data.arrays import Floats
from spkframe.data.trials import Trials
from spkframe.lists.pairs import and_more, read_pairs
from spkframe.lists.trials import match_rows

FORMS = (
    "model test score",
    "score model test",
    "model test side score",
    "model sex test score",
    "model test score label",
    "model test label score",
    # NIST's submissions of 2006 to 2010: conditions first, and a decision before the score.
    "_ _ sex model test side _ score",
    "_ _ _ sex model test side _ score",
)
EXPECTED = "Write 'model test score', with -inf for a trial that could not be scored."


def read_scores(path: str | Path, trials: Trials) -> Floats:
    """One score for each trial, shaped like `trials.target`. Scores of other pairs are ignored."""
    pairs = read_pairs(Path(path), FORMS, EXPECTED)
    pairs.refuse_duplicates()
    rows = match_rows(pairs, trials.models, trials.tests, trials.model, trials.test)
    if len(missing := np.flatnonzero(rows < 0)):
        model, test = (
            np.broadcast_to(indices, rows.shape).flat[missing[0]]
            for indices in (trials.model, trials.test)
        )
        remedy = (
            f"Its first is for {pairs.name(0)}: check the names, and that the model comes first."
            if len(missing) == rows.size
            else "Score every trial; -inf marks one that failed."
        )
        raise SpkframeError(
            f"{path}: no score for the trial '{trials.models[model]} {trials.tests[test]}'"
            f"{and_more(len(missing))}. {remedy}"
        )
    scores: Floats = pairs.value[rows]
    if len(bad := rows[~(scores < np.inf)]):
        row = int(bad.min())
        value = "NaN" if np.isnan(pairs.value[row]) else "+inf"
        raise SpkframeError(
            f"{path}, line {pairs.line[row]}: the score of {pairs.name(row)} is {value}"
            f"{and_more(len(bad))}. Write a number, or -inf for a trial that could not be scored."
        )
    return scores
