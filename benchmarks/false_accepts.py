"""Whether `--false-accept` holds, on each corpus and for libraries of several sizes.

    python benchmarks/false_accepts.py $SPEECH FOLDER

The embeddings take about two minutes of one core and are kept in FOLDER.
"""

import argparse
import pickle
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, product
from pathlib import Path

import damage
import numpy as np
from damage import RATE
from fit_campplus import Trials
from people import DOMAINS, background, people

from spkframe import AudioArray, AudioError, Corpus, Library, Recognizer, SpkframeError, Utterance
from spkframe.engine.execution.workers import Workers
from spkframe.library.inputs import clip_of
from spkframe.plugin.system import alternatives, pipelines

CASES = (("everyday_campplus", "none"), ("everyday", "none"), ("everyday_campplus", "call"))
"""A system, and the damage done to all of the audio."""
RATES, SIZES = (0.001, 0.01, 0.05), (1, 3, 20)
PLAIN = {"frontend": ["mfcc", "speech"], "model": "mgm"}


def embedded(speech: Path, system: str, domain: str, harm: str) -> tuple:
    """Each enrolment's features by speaker, and each test's speaker and features."""
    enrolled, rng = Recognizer(system).contents.enrolled, np.random.default_rng(0)

    def features(samples: np.ndarray) -> list:
        try:
            clip = clip_of(AudioArray(getattr(damage, harm)(samples, rng), RATE))
            return [enrolled.features(clip.frames, first_alternative=True)]
        except AudioError:
            return []

    voices = people(speech, domain)
    models = {each.name: features(each.enrolment) for each in voices if len(each.enrolment)}
    tests = [(each.name, found) for each in voices for t in each.tests for found in features(t)]
    return {name: own for name, own in models.items() if own}, tests


def scored(system: str, domain: str, harm: str, models: dict, tests: list) -> tuple[Trials, tuple]:
    """The trials before the system's last two normalizers, and those two."""
    enrolled, band = Recognizer(system).contents.enrolled, int(harm == "call")
    parts = list(alternatives(enrolled.system))
    steps = parts[band].normalizers[-2:]
    parts[band] = replace(parts[band], normalizers=parts[band].normalizers[:-2])
    enrolled = replace(enrolled, system=replace(enrolled.system, parts=tuple(parts)))
    first = enrolled.number(pipelines(parts[band])[0])
    enrolled, _ = enrolled.with_speakers(
        {n: e for n, e in models.items() if e[0][first]}, Workers()
    )
    tests = [(name, features) for name, features in tests if features[first]]
    scores = enrolled.scores([enrolled.joined([each]) for _, each in tests], parts[band]).scores
    targets = np.equal.outer(list(enrolled.speakers), [name for name, _ in tests])
    return Trials(domain, (harm, harm), scores, targets, 1), steps


def best_ratios(trials: Trials, steps: tuple, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Over many libraries: of known voices (minus infinity for a wrong name), and of strangers."""
    known, strangers = [], []
    for each in trials.libraries(size, 300):
        ratios = steps[1].apply(replace(each.scores, values=steps[0].apply(each.scores)))
        own, best = each.targets.any(axis=0), ratios.max(axis=0)
        known.append(np.where((each.targets & (ratios == best)).any(axis=0), best, -np.inf)[own])
        strangers.append(best[~own])
    return np.concatenate(known), np.concatenate(strangers)


def cell(known: np.ndarray, strangers: np.ndarray, threshold: float) -> str:
    return f"{100 * np.mean(known > threshold):.0f} / {100 * np.mean(strangers > threshold):.2f}"


def ready_rows(speech: Path, folder: Path) -> Iterator[list[str]]:
    for (system, harm), domain in product(CASES, DOMAINS):
        if not (file := folder / f"{system} {harm} {domain}.pickle").exists():
            file.write_bytes(pickle.dumps(embedded(speech, system, domain, harm)))
        trials, steps = scored(system, domain, harm, *pickle.loads(file.read_bytes()))
        for size in SIZES:
            ratios, step = best_ratios(trials, steps, size), steps[1]
            thresholds = [step.threshold(size), *(step.threshold_for(r, size) for r in RATES)]
            cells = [cell(*ratios, each) for each in thresholds]
            yield [f"`{system}`", domain + ", calls" * (harm == "call"), str(size), *cells]


def recipe_rows(speech: Path) -> Iterator[list[str]]:
    """Three libraries of 20 from speechocean762, whose other speakers tune the calibration."""

    def corpus(voices: Iterable[tuple[str, np.ndarray]]) -> Corpus:
        return Corpus("", tuple(Utterance(name, name, AudioArray(s, RATE)) for name, s in voices))

    voices = people(speech, DOMAINS[1])
    others = corpus((str(n), s) for n, (d, s) in enumerate(background(speech)) if d == DOMAINS[1])
    for name, normalizers in (("`mgm`", []), ("`mgm`, `calibrate`", ["calibrate"])):
        recipe, counts = {"systems": {"plain": PLAIN | {"normalizers": normalizers}}}, {}
        for own in (voices[start : start + 20] for start in (0, 20, 40)):
            library = Library(recipe=recipe, corpus=others, jobs=1)
            library.enroll_folder(corpus((each.name, each.enrolment) for each in own), force=True)
            for person in voices:
                for test in person.tests:
                    with suppress(AudioError):
                        found = library.identify((test, RATE))
                        for rate in (None, *RATES):
                            with suppress(SpkframeError):  # Too few impostors for this rate.
                                least = library.recognizer.contents.threshold_for(
                                    0, rate, verifying=False
                                )
                                right = person not in own or found.closest == person.name
                                counts.setdefault((rate, person in own), []).append(
                                    found.score - least if right else -1
                                )
        cells = [
            cell(np.array(counts[rate, True]), np.array(counts[rate, False]), 0)
            if (rate, True) in counts
            else "refused"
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
