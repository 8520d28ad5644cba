"""Whether `--false-accept` holds, on each corpus and for libraries of several sizes.

    python benchmarks/false_accepts.py $SPEECH FOLDER

The embeddings take about two minutes of one core and are kept in FOLDER.
"""

import argparse
import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, product
from pathlib import Path

import damage
import numpy as np
from damage import RATE
from fit_campplus import Steps, Trials
from people import DOMAINS, Person, background, people

from spkframe import AudioArray, AudioError, Corpus, Library, Recognizer, SpkframeError, Utterance
from spkframe.data.voiceprint import with_added
from spkframe.engine.execution.workers import Workers
from spkframe.plugin import Floats, Voiceprint
from spkframe.voices.hearing import clip_of

CASES = (("everyday_campplus", "none"), ("everyday", "none"), ("everyday_campplus", "call"))
"""A system, and the damage done to all of the audio."""
RATES, SIZES = (0.001, 0.01, 0.05), (1, 3, 20)
PLAIN = {"frontend": ["mfcc", "speech"], "model": "mgm"}

Heard = dict[Voiceprint, str]
"""With the name of each one's speaker."""


def embedded(speech: Path, system_name: str, domain: str, harm: str) -> tuple[Heard, Heard]:
    """The enrolments and the tests."""
    system, rng = Recognizer(system_name).people.system, np.random.default_rng(0)

    def heard(recordings: Iterable[tuple[str, Floats]]) -> Heard:
        speakers = {}
        for name, samples in recordings:
            with suppress(AudioError):
                clip = clip_of(AudioArray(getattr(damage, harm)(samples, rng), RATE))
                speakers[replace(system.voiceprint(clip, "enroll"), extract=None)] = name
        return speakers

    voices = people(speech, domain)
    enrolments = heard((voice.name, voice.enrolment) for voice in voices if len(voice.enrolment))
    return enrolments, heard((voice.name, test) for voice in voices for test in voice.tests)


def scored(
    system_name: str, domain: str, harm: str, enrolments: Heard, tests: Heard
) -> tuple[Trials, Steps]:
    """The trials before the system's last two normalizers, and those two."""
    nobody = Recognizer(system_name).people
    wide, narrow = nobody.system.alternatives
    band = narrow if harm == "call" else wide

    def on_band(heard: Heard) -> Heard:
        features = band.pipelines[0].name
        return {
            voiceprint: name
            for voiceprint, name in heard.items()
            if features in voiceprint.features
        }

    library, _ = nobody.with_voiceprints(with_added({}, on_band(enrolments)), Workers())
    tests = on_band(tests)
    scores = library.system.compare(library.models_of, list(tests), band.definition, stop=-2).full
    targets = np.equal.outer(library.names, list(tests.values()))
    return Trials(domain, (harm, harm), scores, targets, weight=1), band.definition.normalizers[-2:]


def best_ratios(trials: Trials, steps: Steps, size: int) -> tuple[Floats, Floats]:
    """Over many libraries: of known voices (minus infinity for a wrong name), and of strangers."""
    known, strangers = [], []
    for library in trials.libraries(size, 300):
        ratios = library.ratios(steps)
        is_known, best = library.targets.any(axis=0), ratios.max(axis=0)
        is_right = (library.targets & (ratios == best)).any(axis=0)
        known.append(np.where(is_right, best, -np.inf)[is_known])
        strangers.append(best[~is_known])
    return np.concatenate(known), np.concatenate(strangers)


def cell(known: Floats, strangers: Floats, threshold: float) -> str:
    return f"{100 * np.mean(known > threshold):.0f} / {100 * np.mean(strangers > threshold):.2f}"


def ready_rows(speech: Path, folder: Path) -> Iterator[list[str]]:
    for (system, harm), domain in product(CASES, DOMAINS):
        if not (file := folder / f"{system} {harm} {domain}.pickle").exists():
            file.write_bytes(pickle.dumps(embedded(speech, system, domain, harm)))
        trials, steps = scored(system, domain, harm, *pickle.loads(file.read_bytes()))
        label = f"{domain}, calls" if harm == "call" else domain
        for size in SIZES:
            ratios, step = best_ratios(trials, steps, size), steps[1]
            thresholds = [step.threshold(size), *(step.threshold_for(rate, size) for rate in RATES)]
            cells = [cell(*ratios, threshold) for threshold in thresholds]
            yield [f"`{system}`", label, str(size), *cells]


def margins(
    library: Library, voices: Iterable[Person]
) -> Iterator[tuple[float | None, bool, float]]:
    """For each test and rate: the rate, whether the voice is enrolled, and its margin.

    That is its score less the rate's threshold, or -1 if the closest speaker is the wrong one.
    """
    enrolled = library.recognizer.people
    (rule,) = enrolled.rules([enrolled.system.first_choice])
    thresholds = {None: rule.threshold(len(library))}
    for rate in RATES:
        with suppress(SpkframeError):  # Too few impostors for this rate.
            thresholds[rate] = rule.threshold_for(rate, len(library))
    for person in voices:
        is_known = person.name in library
        for test in person.tests:
            with suppress(AudioError):
                answer = library.identify((test, RATE))
                is_wrong = is_known and answer.closest != person.name
                for rate, threshold in thresholds.items():
                    yield rate, is_known, -1 if is_wrong else answer.score - threshold


def recipe_rows(speech: Path) -> Iterator[list[str]]:
    """Three libraries of 20 from speechocean762, whose other speakers tune the calibration."""

    def corpus(voices: Iterable[tuple[str, Floats]]) -> Corpus:
        return Corpus("", tuple(Utterance(name, name, AudioArray(s, RATE)) for name, s in voices))

    voices = people(speech, DOMAINS[1])
    others = corpus(
        (str(number), samples)
        for number, (domain, samples) in enumerate(background(speech))
        if domain == DOMAINS[1]
    )
    for name, normalizers in (("`mgm`", []), ("`mgm`, `calibrate`", ["calibrate"])):
        recipe = {"systems": {"plain": PLAIN | {"normalizers": normalizers}}}
        known, strangers = defaultdict(list), defaultdict(list)
        for start in (0, 20, 40):
            library = Library(recipe=recipe, corpus=others, jobs=1)
            enrolments = ((voice.name, voice.enrolment) for voice in voices[start : start + 20])
            library.enroll_folder(corpus(enrolments), force=True)
            for rate, is_known, margin in margins(library, voices):
                (known if is_known else strangers)[rate].append(margin)
        cells = [
            cell(np.array(known[rate]), np.array(strangers[rate]), 0) if known[rate] else "refused"
            for rate in (None, *RATES)
        ]
        yield [name, DOMAINS[1], "20", *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("folder", type=Path, help="Delete it when a frontend step has changed")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    print("| System | Speech | Enrolled | Default | 0.1% | 1% | 5% |\n" + "| --- " * 7 + "|")
    for row in chain(ready_rows(arguments.speech, arguments.folder), recipe_rows(arguments.speech)):
        print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
