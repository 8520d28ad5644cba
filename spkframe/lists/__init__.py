"""Trial lists, score files and RTTM, and the reading of text and tables that every list shares."""

from spkframe.data.recording import Turn
from spkframe.lists.labels import local_labels
from spkframe.lists.rttm import RttmRecording, is_rttm, read_rttm, read_rttm_recordings, read_uem
from spkframe.lists.table import (
    Table,
    by_title,
    column_key,
    composed,
    find_table,
    head,
    numbered_lines,
    plain_name,
    read_objects,
)
from spkframe.lists.trials import (
    Key,
    is_trial_list,
    read_answered_scores,
    read_key,
    read_scores,
    read_trials,
    segment_and_side,
)
from spkframe.lists.write import write_scores, write_trials

__all__ = [
    "Key",
    "RttmRecording",
    "Table",
    "Turn",
    "by_title",
    "column_key",
    "composed",
    "find_table",
    "head",
    "is_rttm",
    "is_trial_list",
    "local_labels",
    "numbered_lines",
    "plain_name",
    "read_answered_scores",
    "read_key",
    "read_objects",
    "read_rttm",
    "read_rttm_recordings",
    "read_scores",
    "read_trials",
    "read_uem",
    "segment_and_side",
    "write_scores",
    "write_trials",
]
