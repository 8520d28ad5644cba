"""Trial lists, score files and RTTM, and the reading of text and tables that every list shares."""

from spkframe.data.recording import Turn
from spkframe.lists.rttm import RttmRecording, is_rttm, read_rttm, read_rttm_recordings, read_uem
from spkframe.lists.scores import read_answered_scores, read_scores
from spkframe.lists.table import ColumnNames, by_title, find_header, head, read_objects, read_rows
from spkframe.lists.text import column_key, composed, numbered_lines, open_text, plain_name
from spkframe.lists.trials import Key, is_trial_list, read_key, read_trials, segment_and_side
from spkframe.lists.write import write_scores, write_trials

__all__ = [
    "ColumnNames",
    "Key",
    "RttmRecording",
    "Turn",
    "by_title",
    "column_key",
    "composed",
    "find_header",
    "head",
    "is_rttm",
    "is_trial_list",
    "numbered_lines",
    "open_text",
    "plain_name",
    "read_answered_scores",
    "read_key",
    "read_objects",
    "read_rows",
    "read_rttm",
    "read_rttm_recordings",
    "read_scores",
    "read_trials",
    "read_uem",
    "segment_and_side",
    "write_scores",
    "write_trials",
]
