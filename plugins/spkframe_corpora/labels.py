"""Tells a diarizer's labels, which hold within one recording, from people's names."""

import re
from collections import defaultdict

from spkframe_corpora.rows import Rows

WORDS = "speaker|spkr|spk|sp|talker|voice|cluster|guest|unknown|unk"
NUMBERED = re.compile(rf"(?i)(|s|{WORDS})[ _#.-]*([0-9]{{1,9}})")
UNNUMBERED = re.compile(rf"(?i)(?:(?:{WORDS})[ _-]+)?[a-z]|(?:speaker|spk)[a-z]?|unknown")


def with_local_speakers(placed: Rows) -> Rows:
    """`speaker 1` is someone else in each recording, and on each side of a call. It is renamed
    where there are several, and otherwise marked `local`.
    """
    placed = list(placed)
    timed = [row for _, row in placed if {"path", "speaker", "start"} <= row.keys()]
    labels = _local_labels({row["speaker"] for row in timed})
    local = [row for row in timed if row["speaker"] in labels]
    has_several = len({row["path"] for row in local}) > 1
    sides = defaultdict(set)
    for row in local:
        sides[row["speaker"], row["path"]].add(row.get("channel"))
    for row in local:
        if len(sides[row["speaker"], row["path"]]) > 1 and "channel" in row:
            row["speaker"] += f" of {row['path']}:{row['channel']}"
        elif has_several:
            row["speaker"] += f" of {row['path']}"
        else:
            row["local"] = "yes"
    return placed


def _local_labels(names: set[str]) -> set[str]:
    numbered = [found for name in names if (found := NUMBERED.fullmatch(name))]
    # No diarizer counts to 100, so `1272` is a corpus's number for a person, as is `84` beside it.
    catalogued = {
        each[1] for each in numbered if int(each[2]) >= 100 or (not each[1] and len(each[2]) > 2)
    }
    counted = {each[0] for each in numbered if each[1] not in catalogued or len(each[2]) == 1}
    return counted | set(filter(UNNUMBERED.fullmatch, names))
