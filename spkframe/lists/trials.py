"""Trial lists in Kaldi, VoxCeleb and NIST form."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe.data.arrays import Ints
from spkframe.data.trials import Costs, Trials
from spkframe.lists.conditions import chosen_rows
from spkframe.lists.layout import find_layout
from spkframe.lists.pairs import Pairs, and_more, read_pairs
from spkframe.lists.speakers import infer_speakers
from spkframe.lists.text import open_text

KEY_FORMS = (
    "model test label ...",
    "label model test",
    "model test side label ...",
    "model sex test label ...",
    "model sex test side label ...",
)
INDEX_FORMS = ("model test", "model test side", "model sex test", "model sex test side")
EXPECTED_KEY = (
    "A trial needs its answer: write 'model test target' or 'model test nontarget', or "
    "'1 a.wav b.wav' or '0 a.wav b.wav'. For NIST lists, give the key and not the .ndx."
)
EXPECTED_INDEX = "Write 'model sex segment:A' or 'model,segment,A'."


@dataclass(frozen=True, eq=False)
class Key:
    """A trial list with its answers."""

    trials: Trials
    costs: Costs | None
    """Those of the evaluation that the list is from, where its form shows that."""
    notes: tuple[str, ...]


def read_trials(path: str | Path, index: str | Path | None = None) -> Trials:
    """The trials of a list with answers. With `index`, a NIST `.ndx`, just those that it names.

    Lists do not say who speaks, so speakers are inferred from the names and the target trials.
    """
    return read_key(path, index).trials


def read_key(
    path: str | Path, index: str | Path | None = None, condition: str | None = None
) -> Key:
    """`read_trials`, and what else the list says. `condition` is a number or `column=value`."""
    pairs = read_pairs(Path(path), KEY_FORMS, EXPECTED_KEY)
    pairs.refuse_duplicates()
    if index is not None:
        pairs = _answered(read_pairs(Path(index), INDEX_FORMS, EXPECTED_INDEX), pairs)
    kept, notes = chosen_rows(pairs, condition)
    return key_of(pairs.where(kept), notes)


def key_of(pairs: Pairs, notes: tuple[str, ...]) -> Key:
    if not pairs.label.any():
        raise SpkframeError(
            f"{pairs.path}: no target trials count, so misses cannot be measured. Add some."
        )
    return Key(_trials(pairs), Costs.named("voxsrc") if _is_voxceleb(pairs) else None, notes)


def _is_voxceleb(pairs: Pairs) -> bool:
    """By its form, or by its speakers' names, which other toolkits' forms of it keep."""
    names = (*pairs.models, *pairs.tests)
    return pairs.columns[:2] == ("label", "model") or all(
        re.match(r"id\d{5}[/-]", name) for name in names
    )


def _trials(pairs: Pairs) -> Trials:
    speakers = infer_speakers(pairs)
    shape = len(pairs.models), len(pairs.tests)
    if len(pairs.label) < shape[0] * shape[1]:
        return Trials(pairs.models, pairs.tests, *speakers, pairs.model, pairs.test, pairs.label)
    target = np.empty(shape, bool)
    target[pairs.model, pairs.test] = pairs.label
    model, test = np.ogrid[: shape[0], : shape[1]]
    return Trials(pairs.models, pairs.tests, *speakers, model, test, target)


def is_trial_list(path: Path) -> bool:
    with open_text(path) as blocks:
        return find_layout(next(blocks, []), KEY_FORMS) is not None


def segment_and_side(name: str) -> tuple[str, int | None]:
    """`data/xabc.sph:B` is (`data/xabc.sph`, 1). A name without a side comes back whole."""
    if len(name) > 2 and name[-2:].upper() in (":A", ":B"):
        return name[:-2], "AB".index(name[-1].upper())
    return name, None


def match_rows(
    pairs: Pairs, models: tuple[str, ...], tests: tuple[str, ...], model: Ints, test: Ints
) -> Ints:
    """The row of `pairs` for each wanted (model, test), or -1. Duplicate rows are an error."""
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
    """A name without its suffix, or NIST's without its folders, matches if only one is meant."""
    exact = {name: at for at, name in enumerate(among)}
    taken = set(names)
    loose: dict[str, int] = {}
    for at, name in enumerate(among):
        key = _loose_key(name)
        loose[key] = -1 if key in loose or name in taken else at
    keys = [None if name in exact else _loose_key(name) for name in names]
    seen = set()
    for key in filter(None, keys):
        if key in seen:
            loose[key] = -1
        seen.add(key)
    found = (
        exact.get(name, loose.get(key or "", -1)) for name, key in zip(names, keys, strict=True)
    )
    return np.fromiter(found, np.int64, len(names))


def _loose_key(name: str) -> str:
    segment, side = segment_and_side(name)
    segment = re.sub(r"(?i)[.](sph|wav|flac|m4a)$", "", segment)
    return segment if side is None else f"{segment.rpartition('/')[2]}:{side}"


def _answered(index: Pairs, key: Pairs) -> Pairs:
    index.refuse_duplicates()
    rows = match_rows(key, index.models, index.tests, index.model, index.test)
    if len(missing := np.flatnonzero(rows < 0)):
        raise SpkframeError(
            f"{key.path}: no answer for the trial {index.name(missing[0])}"
            f"{and_more(len(missing))} of {index.path}. Give the key that goes with that index."
        )
    of_key = {name: getattr(key, name)[rows] for name in ("label", "score", "line", "extra")}
    names = {name: getattr(index, name) for name in ("models", "tests", "model", "test")}
    return replace(key, **of_key, **names)
