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
from spkframe.report.rows import grouped

Sources = Sequence[Sequence[Utterance]]
"""The utterances that each model, or each test, was made from."""


def check_column(corpus: Corpus, by: str) -> None:
    titles = [title for utterance in corpus.utterances for title in _cells(utterance)]
    if any(utterance.sex for utterance in corpus.utterances):
        titles.append(SEX)
    if any(_seconds(Excerpt.of(utterance)) for utterance in corpus.utterances):
        titles.append(DURATION)
    find_column(by, titles, corpus.name, "Give a manifest that has the column.")


def of_split(trials: Trials, split: Split, corpus: Corpus) -> Trials:
    """For a run, whose excerpts a protocol may have cut and joined."""
    by_speaker = Split.by_speaker(corpus.utterances)
    by_recording = grouped(corpus.utterances, lambda spoken: (spoken.speaker, spoken.recording))

    def sources(excerpt: Excerpt) -> list[Utterance]:
        overlapping = [
            spoken
            for span in excerpt.spans
            for spoken in by_recording.get((excerpt.speaker, span.recording), [])
            if spoken.start < (span.end or math.inf) and span.start < (spoken.end or math.inf)
        ]
        return overlapping or by_speaker.get(excerpt.speaker, [])

    models = [sources(excerpt) for excerpt in split.enrolments]
    tests = [sources(excerpt) for excerpt in split.tests]
    sexes = {spoken.speaker: spoken.sex for spoken in corpus.utterances if spoken.sex}
    return _with_columns(replace(trials, sexes=sexes), models, tests, split.tests)


def of_key(key: Key) -> Trials:
    """A column that has one value for each test is taken to describe the tests."""
    trials = key.trials
    key_columns, model_columns, test_columns = {}, {}, {}
    for title, cells in key.columns.items():
        values, numbers = np.unique(cells, return_inverse=True)
        names = [*values.tolist(), ""]  # The last is for -1.
        model_numbers = _agreed(numbers[key.row], trials.model, len(trials.models))
        test_numbers = _agreed(numbers[key.row], trials.test, len(trials.tests))
        if test_numbers.min() < 0:
            key_columns[title] = cells
        else:
            model_columns[title] = tuple(names[number] for number in model_numbers)
            test_columns[title] = tuple(names[number] for number in test_numbers)
    trials = replace(trials, model_columns=model_columns, test_columns=test_columns)
    return replace(trials, key_columns=key_columns, key_row=key.row) if key_columns else trials


def _agreed(numbers: Ints, owners: Ints, count: int) -> Ints:
    """[count] the number that all trials of each model or test have, or else -1."""
    owners = np.broadcast_to(owners, numbers.shape)
    agreed = np.zeros(count, int)
    agreed[owners] = numbers  # Each owner keeps the number of one of its trials.
    agreed[owners[agreed[owners] != numbers]] = -1
    return agreed


def of_names(trials: Trials, corpus: Corpus) -> Trials:
    """For a list, which names utterances with or without folders and suffixes, or speakers."""
    by_short_name = defaultdict(list)
    for utterance in corpus.utterances:
        path = PurePosixPath(utterance.name)
        for start in range(len(path.parts)):
            tail = "/".join(path.parts[start:])
            for name in {tail, tail.removesuffix(path.suffix)}:
                by_short_name[name].append(utterance)
    named = {name: matches for name, matches in by_short_name.items() if len(matches) == 1}
    named |= grouped(corpus.utterances, lambda utterance: utterance.name)
    enrolling = [spoken for spoken in corpus.utterances if spoken.role in (None, "enroll")]
    enrolled = Split.by_speaker(enrolling)
    if missing := [name for name in trials.tests if name not in named]:
        raise SpkframeError(
            f"{corpus.name}: no one utterance there is the test '{missing[0]}' ({len(missing):,} "
            "are missing). List every test by the name that the scores use. `spkframe corpus` "
            "shows any mistakes in the list."
        )
    models = [named.get(name) or enrolled.get(name, []) for name in trials.models]
    tests = [named[name] for name in trials.tests]
    sides = zip((*trials.model_speakers, *trials.test_speakers), models + tests, strict=True)
    sexes = {speaker: spoken.sex for speaker, sources in sides for spoken in sources if spoken.sex}
    excerpts = [Excerpt.of(sources[0]) for sources in tests]
    return _with_columns(replace(trials, sexes={**trials.sexes, **sexes}), models, tests, excerpts)


def _with_columns(
    trials: Trials, models: Sources, tests: Sources, excerpts: Sequence[Excerpt]
) -> Trials:
    """`excerpts` are the tests, for their lengths."""
    of_models = [_shared_cells(sources) for sources in models]
    of_tests = [_shared_cells(sources) for sources in tests]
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
    for utterance in utterances:
        for title, cell in _cells(utterance).items():
            shared[title] = cell if shared.get(title, cell) == cell else "mixed"
    return shared
