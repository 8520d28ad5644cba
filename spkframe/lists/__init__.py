"""Trial lists and score files, and the text handling that every list shares."""

from spkframe.lists.rttm import read_rttm
from spkframe.lists.scores import read_scores
from spkframe.lists.text import DELIMITERS, column_key, composed, open_text, split_rows, trimmed
from spkframe.lists.trials import is_trial_list, read_key, read_trials, segment_and_side
from spkframe.lists.write import write_scores, write_trials

__all__ = [
    "DELIMITERS",
    "column_key",
    "composed",
    "is_trial_list",
    "open_text",
    "read_key",
    "read_rttm",
    "read_scores",
    "read_trials",
    "segment_and_side",
    "split_rows",
    "trimmed",
    "write_scores",
    "write_trials",
]
