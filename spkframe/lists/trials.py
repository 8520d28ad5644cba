"""Trial lists and score files, in the formats of Kaldi, VoxCeleb, NIST and others."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

import numpy as np

from spkframe._utils.errors import SpkframeError, suggest
from spkframe.data.arrays import Bools, Floats, Ints
from spkframe.data.trials import MAX_GROUPS, Costs, Trials
from spkframe.lists.pairs import Pairs, and_more, find_layouts, read_pairs
from spkframe.lists.table import column_key, head

KEY_FORMATS = {
    "model test label ...": "Kaldi",
    "label model test": "VoxCeleb",
    "model test side label ...": "a NIST key",
    "model sex test label ...": "a NIST key",
    "model sex test side label ...": "a NIST key",
}
KEY_REMEDY = (
    "A trial needs its answer: write 'model test target' or 'model test nontarget', or "
    "'1 a.wav b.wav' or '0 a.wav b.wav'. For NIST lists, give the key and not the .ndx."
)
INDEX_FORMATS = dict.fromkeys(
    ("model test", "model test side", "model sex test", "model sex test side"), "a NIST index"
)
INDEX_REMEDY = "Write 'model sex segment:A' or 'model,segment,A'."
ANSWERED_FORMATS = {
    "model test score label ...": "WeSpeaker",  # It has four more columns after AS-norm.
    "model test label score": "SpeechBrain",
    "label model test score": "VoxCeleb with scores",
    "score model test label": "VoxSRC with answers",
    "model test side score label": "NIST with answers",
    "model test side label score": "a NIST key with scores",
}
UNNAMED_FORMATS = {"score label": "Kaldi's compute-eer", "label score": "answers with scores"}
ANSWERED_REMEDY = (
    "Without a trial list, each score needs its answer: write 'model test score target' or "
    "'model test score nontarget'. Otherwise give the trial list too."
)
SCORE_FORMATS = {
    "model test score": "Kaldi",
    "score model test": "VoxSRC",
    "model test side score": "NIST",
    "model sex test score": "NIST",
    **ANSWERED_FORMATS,
    # The conditions come first, and a decision before the score.
    "_ _ sex model test side _ score": "NIST 2006 to 2010",
    "_ _ _ sex model test side _ score": "NIST 2006 to 2010",
}
SCORE_REMEDY = "Write 'model test score', with -inf for a trial that could not be scored."
UNNAMED_NOTE = (
    "The file names no speakers, so its intervals are over trials, and may be too narrow."
)
SRE10_FLAGS = 10
"""Y or N for whether a trial is scored, then for nine conditions. SRE08 has eight conditions."""


@dataclass(frozen=True, eq=False)
class Key:
    """A trial list with its answers."""

    trials: Trials
    costs: Costs | None
    """Those of the evaluation that the list is from, where its format shows that."""
    notes: tuple[str, ...]
    columns: dict[str, tuple[str, ...]]
    row: Ints
    """These two are the `key_columns` and `key_row` of `Trials`."""


def read_trials(path: str | Path, index: str | Path | None = None) -> Trials:
    """The trials of a list with answers. With `index`, a NIST `.ndx`, just those that it names.

    Lists do not say who speaks, so speakers are inferred from the names and the target trials.
    """
    return read_key(path, index).trials


def read_key(
    path: str | Path, index: str | Path | None = None, condition: str | None = None
) -> Key:
    """`read_trials`, and what else the list says. `condition` is a number or `column=value`."""
    pairs = read_pairs(Path(path), KEY_FORMATS, KEY_REMEDY)
    pairs.refuse_duplicates()
    if index is not None:
        pairs = _answered(read_pairs(Path(index), INDEX_FORMATS, INDEX_REMEDY), pairs)
    kept, notes = _rows_in_condition(pairs, condition)
    return _key_of(pairs.where(kept), notes)


def _answered(index: Pairs, key: Pairs) -> Pairs:
    """The trials of the index, with the answers of the key."""
    index.refuse_duplicates()
    rows = _match_rows(key, index.models, index.tests, index.model, index.test)
    missing = np.flatnonzero(rows < 0)
    if len(missing):
        raise SpkframeError(
            f"{key.path}: no answer for the trial {index.name(missing[0])}"
            f"{and_more(len(missing))} of {index.path}. Give the key that goes with that index."
        )
    return replace(
        key.rows(rows), models=index.models, tests=index.tests, model=index.model, test=index.test
    )


def _key_of(pairs: Pairs, notes: tuple[str, ...]) -> Key:
    if not pairs.label.any():
        raise SpkframeError(
            f"{pairs.path}: no target trials count, so misses cannot be measured. Add some."
        )
    trials = _trials(pairs)
    row = pairs.extra
    if trials.is_matrix and pairs.extra_titles:
        row = np.empty(trials.target.shape, row.dtype)
        row[pairs.model, pairs.test] = pairs.extra
    columns = {}
    for at, title in enumerate(pairs.extra_titles):
        cells = _extra_column(pairs, at)
        if len(set(cells)) <= MAX_GROUPS:
            columns[title] = cells
    costs = Costs.named("voxsrc") if _is_voxceleb(pairs) else None
    return Key(replace(trials, sexes=_sexes(pairs, trials)), costs, notes, columns, row)


def _extra_column(pairs: Pairs, at: int) -> tuple[str, ...]:
    """That cell of each of `pairs.extras`. It is empty where a row ends before it."""
    return tuple(cells[at] if at < len(cells) else "" for cells in pairs.extras)


def _sexes(pairs: Pairs, trials: Trials) -> dict[str, str]:
    """By speaker. The lists that give a model's sex have no trials across the sexes."""
    if not pairs.sexes:
        return {}
    model_of_test = np.empty(len(pairs.tests), int)
    model_of_test[pairs.test] = pairs.model
    speakers = (*trials.test_speakers, *trials.model_speakers)
    models = (*(pairs.models[at] for at in model_of_test), *pairs.models)
    model_of = zip(speakers, models, strict=True)
    return {speaker: pairs.sexes[model] for speaker, model in model_of if model in pairs.sexes}


def _is_voxceleb(pairs: Pairs) -> bool:
    """By its columns, or by its speakers' names, which other toolkits' copies of it keep."""
    names = (*pairs.models, *pairs.tests)
    return pairs.columns[:2] == ("label", "model") or all(
        re.match(r"id\d{5}[/-]", name) for name in names
    )


def _trials(pairs: Pairs) -> Trials:
    speakers = _infer_speakers(pairs)
    shape = len(pairs.models), len(pairs.tests)
    if len(pairs.label) < shape[0] * shape[1]:
        return Trials(pairs.models, pairs.tests, *speakers, pairs.model, pairs.test, pairs.label)
    target = np.empty(shape, bool)
    target[pairs.model, pairs.test] = pairs.label
    model, test = np.ogrid[: shape[0], : shape[1]]
    return Trials(pairs.models, pairs.tests, *speakers, model, test, target)


def is_trial_list(path: Path) -> bool:
    return bool(find_layouts(path, head(path).split("\n"), KEY_FORMATS))


# Score files


def read_scores(path: str | Path, trials: Trials) -> Floats:
    """One score for each trial, shaped like `trials.target`. Scores of other pairs are ignored."""
    pairs = read_pairs(Path(path), SCORE_FORMATS, SCORE_REMEDY)
    pairs.refuse_duplicates()
    return _scores_in_order(pairs, trials)


def read_answered_scores(path: str | Path) -> tuple[Key, Floats]:
    """The trials and the scores of a file that holds its own answers."""
    pairs = read_pairs(Path(path), ANSWERED_FORMATS | UNNAMED_FORMATS, ANSWERED_REMEDY)
    pairs.refuse_duplicates()
    key = _key_of(pairs, () if "model" in pairs.columns else (UNNAMED_NOTE,))
    return key, _scores_in_order(pairs, key.trials)


def _scores_in_order(pairs: Pairs, trials: Trials) -> Floats:
    path = pairs.path
    rows = _match_rows(pairs, trials.models, trials.tests, trials.model, trials.test)
    missing = np.flatnonzero(rows < 0)
    if len(missing):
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
    bad = rows[~(scores < np.inf)]
    if len(bad):
        row = int(bad.min())
        value = "NaN" if np.isnan(pairs.score[row]) else "+inf"
        raise SpkframeError(
            f"{path}, line {pairs.line[row]}: the score of {pairs.name(row)} is {value}"
            f"{and_more(len(bad))}. Write a number, or -inf for a trial that could not be scored."
        )
    return scores


# The columns after a key's answers, which say what is scored and in which condition


def _rows_in_condition(key: Pairs, condition: str | None) -> tuple[Bools, tuple[str, ...]]:
    """[row] whether it counts, and the notes that say what was left out."""
    flags = [[cell.upper() == "Y" for cell in takewhile(_is_flag, cells)] for cells in key.extras]
    width = max(map(len, flags))
    is_titled = bool(key.extra_titles) and "scor" in key.extra_titles[0].lower()
    marks_scored = width >= SRE10_FLAGS or (width > 0 and is_titled)
    if marks_scored or (condition or "").isdecimal():
        is_short = np.array([len(row) < min(width, SRE10_FLAGS) for row in flags])[key.extra]
        if is_short.any():
            raise SpkframeError(
                f"{key.path}, line {key.line[is_short][0]}: it lacks some of the columns of Y and "
                "N that the other lines have."
            )
    kept = np.ones(len(flags), bool)
    notes = []
    if marks_scored:
        kept = np.array([row.pop(0) for row in flags])
        if unscored := np.count_nonzero(~kept[key.extra]):
            notes.append(f"Trials that the key marks as not scored are left out: {unscored:,}.")
    conditions = width - 1 if marks_scored else width
    if condition is None:
        if conditions:
            notes.append(f"All conditions are pooled; the key marks {conditions} to choose from.")
    elif condition.isdecimal() and 1 <= int(condition) <= conditions:
        at = int(condition) - 1
        kept &= [at < len(row) and row[at] for row in flags]
    elif "=" in condition and key.extra_titles:
        kept &= _with_value(key, *condition.split("=", 1))
    else:
        ways = [f"a number from 1 to {conditions}"] if conditions else []
        ways += [f"{title}=VALUE" for title in key.extra_titles[width:]]
        remedy = f"Give {' or '.join(ways)}." if ways else "It marks none."
        raise SpkframeError(f"{key.path}: it has no condition '{condition}'. {remedy}")
    return kept[key.extra], tuple(notes)


def _is_flag(cell: str) -> bool:
    return cell.upper() in ("Y", "N")


def _with_value(key: Pairs, title: str, value: str) -> list[bool]:
    keys = [column_key(extra_title) for extra_title in key.extra_titles]
    if column_key(title) not in keys:
        raise SpkframeError(f"{key.path}: no column '{title}'. {suggest(title, key.extra_titles)}")
    values = [cell.casefold() for cell in _extra_column(key, keys.index(column_key(title)))]
    if value.casefold() not in values:
        raise SpkframeError(f"{key.path}: no {title} is '{value}'. {suggest(value, set(values))}")
    return [cell == value.casefold() for cell in values]


# Who speaks, where a list only says which pairs are the same person


def _infer_speakers(pairs: Pairs) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The speakers of the models and of the tests.

    VoxCeleb and Kaldi names start with the speaker, which is believed if it explains every answer.
    It also groups the tests of people who were never enrolled, which nothing else can.
    """
    names = (*pairs.models, *pairs.tests)
    first_test = len(pairs.models)
    for separator in "/-_":
        speakers = tuple(name.partition(separator)[0] for name in names)
        number_of = {speaker: at for at, speaker in enumerate(speakers)}
        numbers = np.array([number_of[speaker] for speaker in speakers], np.int32)
        if np.array_equal(numbers[pairs.model] == numbers[first_test:][pairs.test], pairs.label):
            break
    else:
        speakers = _linked_by_targets(pairs, names)
    return speakers[:first_test], speakers[first_test:]


def _linked_by_targets(pairs: Pairs, names: tuple[str, ...]) -> tuple[str, ...]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first_test = len(pairs.models)
    models = {name: at for at, name in enumerate(pairs.models)}
    # A file may be both a model and a test. Bare numbers on the two sides are unrelated.
    both = [
        (models[name], first_test + at)
        for at, name in enumerate(pairs.tests)
        if name in models and not name.isdigit()
    ]
    targets = np.stack([pairs.model[pairs.label], first_test + pairs.test[pairs.label]])
    links = np.concatenate([targets, np.array(both, np.int32).reshape(-1, 2).T], axis=1)
    graph = coo_array(
        (np.ones(links.shape[1]), (links[0], links[1])), shape=(len(names), len(names))
    )
    groups = connected_components(graph, directed=False)[1]
    first_of_group = np.unique(groups, return_index=True)[1][groups]
    return tuple(
        names[at] if at < first_test else f"speaker of {names[at]}" for at in first_of_group
    )


# Finding one list's trials in another


def segment_and_side(name: str) -> tuple[str, int | None]:
    """`data/xabc.sph:B` is (`data/xabc.sph`, 1). A name without a side comes back whole."""
    if len(name) > 2 and name[-2:].upper() in (":A", ":B"):
        return name[:-2], "AB".index(name[-1].upper())
    return name, None


def _match_rows(
    pairs: Pairs, models: tuple[str, ...], tests: tuple[str, ...], model: Ints, test: Ints
) -> Ints:
    """The row of `pairs` for each wanted (model, test), or -1. No two rows may be equal."""
    row_model = _positions(pairs.models, models)[pairs.model]
    row_test = _positions(pairs.tests, tests)[pairs.test]
    keys = np.where((row_model < 0) | (row_test < 0), -1, row_model * len(tests) + row_test)
    del row_model, row_test
    order = np.argsort(keys)
    keys = keys[order]
    wanted = model.astype(np.int64) * len(tests) + test
    at = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[at] == wanted, order[at], -1)


def _positions(names: tuple[str, ...], among: tuple[str, ...]) -> Ints:
    """[name] its index in `among`, or -1. Suffixes and NIST's folders may differ, as long as only
    one name can be meant.
    """
    positions = {name: at for at, name in enumerate(among)}
    if unmatched := {name: _short_name(name) for name in names if name not in positions}:
        short_names = list(map(_short_name, among))
        wanted, offered = Counter(unmatched.values()), Counter(short_names)
        taken = set(names)
        by_short_name = {
            short: at
            for at, short in enumerate(short_names)
            if wanted[short] == 1 and offered[short] == 1 and among[at] not in taken
        }
        positions |= {name: by_short_name.get(short, -1) for name, short in unmatched.items()}
    return np.array([positions[name] for name in names], np.int64)


def _short_name(name: str) -> str:
    segment, side = segment_and_side(name)
    segment = re.sub(r"(?i)[.](sph|wav|flac|m4a)$", "", segment)
    return segment if side is None else f"{segment.rpartition('/')[2]}:{side}"
