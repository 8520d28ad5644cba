"""The columns after a key's answers, which say what is scored and in which condition."""

from itertools import takewhile

import numpy as np

from spkframe._utils.errors import SpkframeError, suggest
from spkframe.data.arrays import Bools
from spkframe.lists.pairs import Pairs
from spkframe.lists.text import column_key

SRE10_FLAGS = 10
"""Y or N for whether a trial is scored, then for nine conditions. SRE08 has eight conditions."""


def chosen_rows(key: Pairs, condition: str | None) -> tuple[Bools, tuple[str, ...]]:
    """[row] whether it counts, and the notes that say what was left out."""
    flags = [[cell.upper() == "Y" for cell in takewhile(_is_flag, cells)] for cells in key.extras]
    width = max(map(len, flags))
    is_titled = bool(key.extra_titles) and "scor" in key.extra_titles[0].lower()
    has_scored = width >= SRE10_FLAGS or (width > 0 and is_titled)
    if has_scored or (condition or "").isdecimal():
        short = np.array([len(each) < min(width, SRE10_FLAGS) for each in flags])[key.extra]
        if short.any():
            raise SpkframeError(
                f"{key.path}, line {key.line[short][0]}: it lacks some of the columns of Y and N "
                "that the other lines have."
            )
    kept, notes = np.ones(len(flags), bool), []
    if has_scored:
        kept = np.array([each.pop(0) for each in flags])
        if unscored := np.count_nonzero(~kept[key.extra]):
            notes.append(f"Trials that the key marks as not scored are left out: {unscored:,}.")
    conditions = width - has_scored
    if condition is None:
        if conditions:
            notes.append(f"All conditions are pooled; the key marks {conditions} to choose from.")
    elif condition.isdecimal() and 1 <= int(condition) <= conditions:
        kept &= [each[int(condition) - 1 :][:1] == [True] for each in flags]
    elif "=" in condition and key.extra_titles:
        kept &= _with_value(key, *condition.split("=", 1))
    else:
        ways = [f"a number from 1 to {conditions}"] * bool(conditions)
        ways += [f"{title}=VALUE" for title in key.extra_titles[width:]]
        remedy = f"Give {' or '.join(ways)}." if ways else "It marks none."
        raise SpkframeError(f"{key.path}: it has no condition '{condition}'. {remedy}")
    return kept[key.extra], tuple(notes)


def _is_flag(cell: str) -> bool:
    return cell.upper() in ("Y", "N")


def _with_value(key: Pairs, title: str, value: str) -> list[bool]:
    keys = [column_key(each) for each in key.extra_titles]
    if column_key(title) not in keys:
        raise SpkframeError(f"{key.path}: no column '{title}'. {suggest(title, key.extra_titles)}")
    at = keys.index(column_key(title))
    values = ["".join(cells[at : at + 1]).casefold() for cells in key.extras]
    if value.casefold() not in values:
        raise SpkframeError(f"{key.path}: no {title} is '{value}'. {suggest(value, set(values))}")
    return [each == value.casefold() for each in values]
