"""Breaks results down by a column of the corpus or of the trial list, by sex, or by duration."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe.data.arrays import Bools, Floats, Ints
from spkframe.data.results import Experiment, Result
from spkframe.data.trials import MAX_GROUPS, Trials
from spkframe.lists import column_key

Selection: TypeAlias = tuple[Trials, Bools]
"""Some trials, and where they are among all: a mask that is shaped like the whole `target`."""

SEX, DURATION, UNKNOWN = "sex", "duration", "unknown"
DURATIONS = ("under 2 s", "2-4 s", "4-8 s", "8-16 s", "16-32 s", "32 s or more")
DURATION_EDGES = (2, 4, 8, 16, 32)
NO_CONVERSATIONS = "--by is for trials, and not for conversations. Leave it out."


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


def check_groups(experiment: Experiment, by: str) -> None:
    if experiment.on_conversations:
        raise SpkframeError(NO_CONVERSATIONS)
    for result in experiment.results:
        assert isinstance(result, Result)
        _column(result, by)


def _column(result: Result, by: str) -> str:
    trials = result.trials
    titles = [*trials.key_columns, *trials.test_columns]
    titles += [SEX] * bool(trials.sexes) + [DURATION] * any(trials.test_seconds)
    remedy = (
        "Run the recipe again on a manifest that has the column, or give that to `evaluate` as "
        "--corpus. Runs of version 0.2.0 and before hold only the sex."
    )
    return find_column(by, titles, f"the result of '{result.system}'", remedy)


def how_grouped(experiment: Experiment, by: str | None) -> tuple[str, ...]:
    """The note for the table, if there are groups."""
    if by is None or not isinstance(first := experiment.results[0], Result):
        return ()
    if (title := _column(first, by)) in first.trials.key_columns:
        return (f"Each group has the trials that the list marks with its {title}.",)
    if title == DURATION:
        return ("Each group has the tests of that length, against every model.",)
    return (f"Each group has the tests of that {title}, against the models of its own speakers.",)


def broken_down(results: Sequence[Result], by: str) -> Iterator[tuple[str, Result]]:
    """Each group's value with its part of each result, which is a condition of its own."""
    several = len({each.condition for each in results}) > 1
    selections: dict[Trials, dict[str, Selection]] = {}
    title = _column(results[0], by)
    for result in results:
        if result.trials not in selections:
            selections[result.trials] = dict(_groups(result.trials, _column(result, by)))
    for value in sorted({value for each in selections.values() for value in each}, key=_order):
        for result in (each for each in results if value in selections[each.trials]):
            trials, kept = selections[result.trials][value]
            name = f"{title}={value}" + f", {result.condition}" * several
            scores = scores_of(result.scores, (trials, kept))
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
            if (kept := (np.array(cells) == value)[trials.key_row]).any():
                yield value, selected(trials, kept)
        return
    of_models, of_tests = map(_filled, _values(trials, title))
    for value in set(of_tests):
        tests = np.array(of_tests) == value
        # People who were enrolled calm and tested angry belong to the angry, with their models.
        speakers = {trials.test_speakers[at] for at in np.flatnonzero(tests)}
        pairs = zip(trials.model_speakers, of_models, strict=True)
        models = np.array([title == DURATION or s in speakers or own == value for s, own in pairs])
        yield value, selected(trials, models[trials.model] & tests[trials.test])


def _filled(values: Iterable[str]) -> list[str]:
    return [each or UNKNOWN for each in values]


def _values(trials: Trials, title: str) -> tuple[Sequence[str], Sequence[str]]:
    """Of each model and of each test."""
    if title in trials.test_columns:
        return trials.model_columns[title], trials.test_columns[title]
    if title == SEX:
        models, tests = trials.model_speakers, trials.test_speakers
        return _looked_up(trials.sexes, models), _looked_up(trials.sexes, tests)
    bands = [DURATIONS[bisect(DURATION_EDGES, s)] if s else "" for s in trials.test_seconds]
    return [""] * len(trials.models), bands


def _looked_up(values: Mapping[str, str], speakers: Sequence[str]) -> list[str]:
    return [values.get(each, "") for each in speakers]


def selected(trials: Trials, kept: Bools) -> Selection:
    """The trials where `kept` is true, with only their models and tests. A matrix stays one."""
    kept = np.broadcast_to(kept, trials.target.shape)
    models: Ints
    tests: Ints
    model: Ints
    test: Ints
    if trials.is_matrix:
        models, tests = np.flatnonzero(kept.any(axis=1)), np.flatnonzero(kept.any(axis=0))
    if trials.is_matrix and 0 < np.count_nonzero(kept) == len(models) * len(tests):
        model, test = np.ogrid[: len(models), : len(tests)]
        target = trials.target[kept].reshape(len(models), len(tests))
    else:
        (models, model), (tests, test) = (
            np.unique(np.broadcast_to(side, kept.shape)[kept], return_inverse=True)
            for side in (trials.model, trials.test)
        )
        target = trials.target[kept]
    part = Trials(
        tuple(trials.models[at] for at in models),
        tuple(trials.tests[at] for at in tests),
        tuple(trials.model_speakers[at] for at in models),
        tuple(trials.test_speakers[at] for at in tests),
        model,
        test,
        target,
        trials.sexes,
    )
    return part, kept


def scores_of(scores: Floats, selection: Selection) -> Floats:
    trials, kept = selection
    return np.asarray(scores[kept].reshape(trials.target.shape))
