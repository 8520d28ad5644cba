"""Gives trials what a corpus or a key says about their models and tests, for a report's groups."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe.data.arrays import Ints
from spkframe.data.corpus import Corpus, Excerpt, Split, Utterance
from spkframe.data.trials import MAX_GROUPS, Trials
from spkframe.engine.execution.shards import seconds
from spkframe.lists import Key
from spkframe.report.groups import DURATION, SEX, find_column

Sources = Sequence[Sequence[Utterance]]
"""The utterances that each model, or each test, was made from."""


def check_column(corpus: Corpus, by: str) -> None:
    titles = [title for each in corpus.utterances for title in _cells(each)]
    titles += [SEX] * any(each.sex for each in corpus.utterances)
    titles += [DURATION] * any(_seconds(Excerpt.of(each)) for each in corpus.utterances)
    find_column(by, titles, corpus.name, "Give a manifest that has the column.")


def of_split(trials: Trials, split: Split, corpus: Corpus) -> Trials:
    """For a run, whose excerpts a protocol may have cut and joined."""
    by_recording, by_speaker = defaultdict(list), Split.by_speaker(corpus.utterances)
    for each in corpus.utterances:
        by_recording[each.speaker, each.recording].append(each)

    def sources(excerpt: Excerpt) -> list[Utterance]:
        return [
            each
            for span in excerpt.spans
            for each in by_recording[excerpt.speaker, span.recording]
            if each.start < (span.end or math.inf) and span.start < (each.end or math.inf)
        ] or by_speaker.get(excerpt.speaker, [])

    models, tests = ([*map(sources, side)] for side in (split.enrolments, split.tests))
    sexes = {each.speaker: each.sex for each in corpus.utterances if each.sex}
    return _with_columns(replace(trials, sexes=sexes), models, tests, split.tests)


def of_key(key: Key) -> Trials:
    """A column that has one value for each test is taken to describe the tests."""
    trials, of_trials, of_models, of_tests = key.trials, {}, {}, {}
    for title, cells in key.columns.items():
        values, numbers = np.unique(cells, return_inverse=True)
        names = [*values.tolist(), ""]
        models = _agreed(numbers[key.row], trials.model, len(trials.models))
        tests = _agreed(numbers[key.row], trials.test, len(trials.tests))
        if tests.min() < 0:
            of_trials[title] = cells
        else:
            of_models[title] = tuple(names[at] for at in models)
            of_tests[title] = tuple(names[at] for at in tests)
    trials = replace(trials, model_columns=of_models, test_columns=of_tests)
    return replace(trials, key_columns=of_trials, key_row=key.row) if of_trials else trials


def _agreed(numbers: Ints, owners: Ints, count: int) -> Ints:
    """[count] the number that all trials of each model or test have, or else -1."""
    owners, agreed = np.broadcast_to(owners, numbers.shape), np.zeros(count, int)
    agreed[owners] = numbers
    agreed[owners[agreed[owners] != numbers]] = -1
    return agreed


def of_names(trials: Trials, corpus: Corpus) -> Trials:
    """For a list, which names utterances with or without folders and suffixes, or speakers."""
    exact, short = defaultdict(list), defaultdict(list)
    for each in corpus.utterances:
        path = PurePosixPath(each.name)
        exact[each.name].append(each)
        for tail in ("/".join(path.parts[at:]) for at in range(len(path.parts))):
            for name in {tail, tail.removesuffix(path.suffix)}:
                short[name].append(each)
    named = {name: found for name, found in short.items() if len(found) == 1} | exact
    enrolled = Split.by_speaker(u for u in corpus.utterances if u.role in (None, "enroll"))
    if missing := [name for name in trials.tests if name not in named]:
        raise SpkframeError(
            f"{corpus.name}: no one utterance there is the test '{missing[0]}' ({len(missing):,} "
            "are missing). List every test by the name that the scores use. `spkframe corpus` "
            "shows any mistakes in the list."
        )
    models = [named.get(name) or enrolled.get(name, []) for name in trials.models]
    tests = [named[name] for name in trials.tests]
    sides = zip((*trials.model_speakers, *trials.test_speakers), models + tests, strict=True)
    sexes = {speaker: each.sex for speaker, own in sides for each in own if each.sex}
    excerpts = [Excerpt.of(own[0]) for own in tests]
    return _with_columns(replace(trials, sexes={**trials.sexes, **sexes}), models, tests, excerpts)


def _with_columns(
    trials: Trials, models: Sources, tests: Sources, excerpts: Sequence[Excerpt]
) -> Trials:
    of_models, of_tests = ([*map(_shared_cells, side)] for side in (models, tests))
    titles = [
        title
        for title in dict.fromkeys(title for cells in of_tests for title in cells)
        if len({cells.get(title) for cells in of_tests}) <= MAX_GROUPS
    ]

    def columns(side: Sequence[dict[str, str]]) -> dict[str, tuple[str, ...]]:
        return {title: tuple(cells.get(title, "") for cells in side) for title in titles}

    return replace(
        trials,
        model_columns={**trials.model_columns, **columns(of_models)},
        test_columns={**trials.test_columns, **columns(of_tests)},
        test_seconds=tuple(map(_seconds, excerpts)),
    )


def _seconds(excerpt: Excerpt) -> float:
    """0 for stored embeddings, whose length is nominal."""
    length = seconds(excerpt)
    return round(length, 3) if length and excerpt.spans[0].recording.frames() is None else 0.0


def _cells(utterance: Utterance) -> dict[str, str]:
    known = {title: getattr(utterance, title) for title in ("session", "handset", "group")}
    return {title: cell for title, cell in (known | dict(utterance.columns)).items() if cell}


def _shared_cells(utterances: Sequence[Utterance]) -> dict[str, str]:
    shared: dict[str, str] = {}
    for title, cell in (pair for each in utterances for pair in _cells(each).items()):
        shared[title] = cell if shared.get(title, cell) == cell else "mixed"
    return shared
