"""Breaks results down by a column of the corpus or of the trial list, by sex, or by duration."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.notes import Note
from spkframe.data.arrays import Bools
from spkframe.data.results import Result
from spkframe.data.trials import MAX_GROUPS, Trials
from spkframe.lists import column_key

Selection: TypeAlias = tuple[Trials, Bools]
"""Some trials, and where they are among all: a mask that is shaped like the whole `target`."""

SEX, DURATION, UNKNOWN = "sex", "duration", "unknown"
DURATIONS = ("under 2 s", "2-4 s", "4-8 s", "8-16 s", "16-32 s", "32 s or more")
DURATION_EDGES = (2, 4, 8, 16, 32)


def find_column(by: str, titles: Iterable[str], owner: str, remedy: str) -> str:
    """The title that `by` means, in any case."""
    titles = list(dict.fromkeys(titles))
    for title in titles:
        if _key(title) == _key(by):
            return title
    others = f"It has: {', '.join(titles)}." if titles else "It has none."
    raise SpkframeError(
        f"--by {by}: {owner} has no such column with at most {MAX_GROUPS} values. {others} {remedy}"
    )


def _key(title: str) -> str:
    return SEX if column_key(title) == "gender" else column_key(title)


def column_of(result: Result, by: str) -> str:
    """The title that `by` means in this result. It is an error if there is none."""
    trials = result.trials
    titles = [*trials.key_columns, *trials.test_columns]
    if trials.sexes:
        titles.append(SEX)
    if any(trials.test_seconds):
        titles.append(DURATION)
    remedy = (
        "Run the recipe again on a manifest that has the column, or give that to `evaluate` as "
        "--corpus. Runs of version 0.2.0 and before hold only the sex."
    )
    return find_column(by, titles, f"the result of '{result.system}'", remedy)


def how_grouped(result: Result, by: str) -> Note:
    title = column_of(result, by)
    if title in result.trials.key_columns:
        wording = "Each group has the trials that the list marks with its {title}."
    elif title == DURATION:
        wording = "Each group has the tests of that length, against every model."
    else:
        wording = (
            "Each group has the tests of that {title}, against the models of its own speakers."
        )
    return Note("groups", wording, title=title)


def broken_down(results: Sequence[Result], by: str) -> Iterator[tuple[str, Result]]:
    """Each group's value with its part of each result, which is a condition of its own."""
    several_conditions = len({result.condition for result in results}) > 1
    title = column_of(results[0], by)
    selections: dict[Trials, dict[str, Selection]] = {}
    for result in results:
        if result.trials not in selections:
            selections[result.trials] = dict(_groups(result.trials, column_of(result, by)))
    values = {value for groups in selections.values() for value in groups}
    for value in sorted(values, key=_order):
        for result in results:
            if value not in selections[result.trials]:
                continue
            trials, kept = selections[result.trials][value]
            name = f"{title}={value}"
            if several_conditions:
                name += f", {result.condition}"
            scores = result.scores[kept].reshape(trials.target.shape)
            part = replace(result, condition=name, trials=trials, scores=scores)
            yield value, replace(part, seconds=0.0, charts=())


def _order(value: str) -> tuple[bool, int, str]:
    """Numbers by their size, and the unknown last."""
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(12), value)
    return value == UNKNOWN, DURATIONS.index(value) if value in DURATIONS else 0, padded


def _groups(trials: Trials, title: str) -> Iterator[tuple[str, Selection]]:
    if title in trials.key_columns:
        cells = _filled(trials.key_columns[title])
        for value in set(cells):
            kept = (np.array(cells) == value)[trials.key_row]
            if kept.any():
                yield value, selected(trials, kept)
        return
    model_values, test_values = map(_filled, _values(trials, title))
    for value in set(test_values):
        tests = np.array(test_values) == value
        # People who were enrolled calm and tested angry belong to the angry, with their models.
        tested = {trials.test_speakers[index] for index in np.flatnonzero(tests)}
        models = np.array([title == DURATION or name in tested for name in trials.model_speakers])
        models |= np.array(model_values) == value
        yield value, selected(trials, models[trials.model] & tests[trials.test])


def _filled(values: Iterable[str]) -> list[str]:
    return [value or UNKNOWN for value in values]


def _values(trials: Trials, title: str) -> tuple[Sequence[str], Sequence[str]]:
    """Each model's value in a column, and each test's. An unknown one is empty."""
    if title in trials.test_columns:
        return trials.model_columns[title], trials.test_columns[title]
    if title == SEX:
        model_sexes = [trials.sexes.get(speaker, "") for speaker in trials.model_speakers]
        return model_sexes, [trials.sexes.get(speaker, "") for speaker in trials.test_speakers]
    durations = [
        DURATIONS[bisect(DURATION_EDGES, seconds)] if seconds else ""
        for seconds in trials.test_seconds
    ]
    return [""] * len(trials.models), durations


def selected(trials: Trials, kept: Bools) -> Selection:
    """The trials where `kept` is true, with only their models and tests. A matrix stays one."""
    kept = np.broadcast_to(kept, trials.target.shape)
    target = trials.target[kept]
    if trials.is_matrix:
        models, tests = np.flatnonzero(kept.any(axis=1)), np.flatnonzero(kept.any(axis=0))
    if trials.is_matrix and target.size and target.size == len(models) * len(tests):
        model, test = np.ogrid[: len(models), : len(tests)]
        target = target.reshape(len(models), len(tests))
    else:
        every_model, every_test = np.broadcast_arrays(trials.model, trials.test)
        models, model = np.unique(every_model[kept], return_inverse=True)
        tests, test = np.unique(every_test[kept], return_inverse=True)
    part = Trials(
        models=tuple(trials.models[index] for index in models),
        tests=tuple(trials.tests[index] for index in tests),
        model_speakers=tuple(trials.model_speakers[index] for index in models),
        test_speakers=tuple(trials.test_speakers[index] for index in tests),
        model=model,
        test=test,
        target=target,
        sexes=trials.sexes,
    )
    return part, kept
