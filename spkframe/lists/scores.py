"""Anyone's score file, in the order of a trial list."""

from pathlib import Path

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe.data.arrays import Floats
from spkframe.data.trials import Trials
from spkframe.lists.pairs import Pairs, and_more, read_pairs
from spkframe.lists.trials import Key, key_of, match_rows

ANSWERED_FORMS = (
    # WeSpeaker's, which has four more columns after AS-norm, then SpeechBrain's.
    "model test score label ...",
    "model test label score",
    "label model test score",
    "score model test label",
    "model test side score label",
    "model test side label score",
)
UNNAMED_FORMS = ("score label", "label score")
"""The first is what Kaldi's `compute-eer` takes."""
FORMS = (
    "model test score",
    "score model test",
    "model test side score",
    "model sex test score",
    *ANSWERED_FORMS,
    # NIST's submissions of 2006 to 2010: conditions first, and a decision before the score.
    "_ _ sex model test side _ score",
    "_ _ _ sex model test side _ score",
)
EXPECTED = "Write 'model test score', with -inf for a trial that could not be scored."
EXPECTED_ANSWERED = (
    "Without a trial list, each score needs its answer: write 'model test score target' or "
    "'model test score nontarget'. Otherwise give the trial list too."
)
UNNAMED_NOTE = (
    "The file names no speakers, so its intervals are over trials, and may be too narrow."
)


def read_scores(path: str | Path, trials: Trials) -> Floats:
    """One score for each trial, shaped like `trials.target`. Scores of other pairs are ignored."""
    pairs = read_pairs(Path(path), FORMS, EXPECTED)
    pairs.refuse_duplicates()
    return _in_order(pairs, trials)


def read_answered_scores(path: str | Path) -> tuple[Key, Floats]:
    """The trials and the scores of a file that holds its own answers."""
    pairs = read_pairs(Path(path), (*ANSWERED_FORMS, *UNNAMED_FORMS), EXPECTED_ANSWERED)
    pairs.refuse_duplicates()
    key = key_of(pairs, () if "model" in pairs.columns else (UNNAMED_NOTE,))
    return key, _in_order(pairs, key.trials)


def _in_order(pairs: Pairs, trials: Trials) -> Floats:
    path = pairs.path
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
    scores: Floats = pairs.score[rows]
    if len(bad := rows[~(scores < np.inf)]):
        row = int(bad.min())
        value = "NaN" if np.isnan(pairs.score[row]) else "+inf"
        raise SpkframeError(
            f"{path}, line {pairs.line[row]}: the score of {pairs.name(row)} is {value}"
            f"{and_more(len(bad))}. Write a number, or -inf for a trial that could not be scored."
        )
    return scores
