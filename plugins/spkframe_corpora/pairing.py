"""Joins a trial list to the audio that it names."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from spkframe.lists import read_key
from spkframe.plugin import Corpus, SpkframeError, Trials, Utterance
from spkframe_corpora.files import regular_file

ANONYMOUS = ""
"""The speaker of audio about which only the trial list knows anything."""

FindModel = Callable[[str], Sequence[Utterance]]
FindTest = Callable[[str], Utterance]


def paired(
    name: str,
    listing: Path,
    find_model: FindModel,
    find_test: FindTest,
    problems: list[str],
    index: Path | None = None,
    condition: str | None = None,
) -> Corpus:
    """The enrolments and tests of a trial list. Audio that it does not name is left out."""
    try:
        key = read_key(regular_file(listing), index and regular_file(index), condition)
    except SpkframeError as error:
        problems.append(str(error))
        return Corpus(name, ())
    trials = key.trials

    def found(find: FindModel, wanted: str) -> Sequence[Utterance]:
        try:
            return find(wanted)
        except SpkframeError as error:
            problems.append(f"{listing}: {error}")
            return ()

    models = [found(find_model, model) for model in trials.models]
    tests = [found(lambda test: [find_test(test)], test) for test in trials.tests]
    if all(each and each[0].speaker != ANONYMOUS for each in (*models, *tests)):
        speakers = [tuple(each[0].speaker for each in side) for side in (models, tests)]
        trials = _with_speakers(trials, speakers[0], speakers[1], listing, problems)
    enrolments = {
        each.name: replace(each, speaker=speaker, role="enroll")
        for speaker, utterances in zip(trials.model_speakers, models, strict=True)
        for each in utterances
    }
    utterances = (
        *enrolments.values(),
        *(
            replace(each, speaker=speaker, role="test")
            for speaker, one in zip(trials.test_speakers, tests, strict=True)
            for each in one
        ),
    )
    names = {
        model: tuple(each.name for each in own)
        for model, own in zip(trials.models, models, strict=True)
    }
    sexes = {each.speaker: each.sex for each in utterances if each.sex}
    return Corpus(name, utterances, names, replace(trials, sexes=sexes), costs=key.costs)


def _with_speakers(
    trials: Trials,
    models: tuple[str, ...],
    tests: tuple[str, ...],
    listing: Path,
    problems: list[str],
) -> Trials:
    """The corpus's own speakers replace the inferred ones, if both sides name them alike."""
    numbers = np.unique([*models, *tests], return_inverse=True)[1]
    same = numbers[trials.model] == numbers[len(models) :][trials.test]
    if np.array_equal(same, trials.target):
        return replace(trials, model_speakers=models, test_speakers=tests)
    if same.any():
        wrong = np.flatnonzero(same != trials.target)
        model, test = (
            np.broadcast_to(side, same.shape).flat[wrong[0]] for side in (trials.model, trials.test)
        )
        label = "target" if trials.target.flat[wrong[0]] else "nontarget"
        problems.append(
            f"{listing}: '{trials.models[model]} {trials.tests[test]}' is marked {label}, but the "
            f"speakers are '{models[model]}' and '{tests[test]}'. Correct the list or the "
            f"speakers; they disagree on {len(wrong):,} of {same.size:,} trials."
        )
    return trials
