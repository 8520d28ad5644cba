"""Whether `--false-accept` holds, on each corpus and for libraries of several sizes.

    python benchmarks/false_accepts.py $SPEECH FOLDER

The embeddings take about ten minutes of one core and are kept in FOLDER.
"""

import argparse
import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, product
from pathlib import Path

import damage
import numpy as np
from damage import RATE
from people import DOMAINS, Person, background, intrusions, people

from spkframe import AudioArray, AudioError, Corpus, Library, Recognizer, SpkframeError, Utterance
from spkframe.data.voiceprint import Purpose, with_added
from spkframe.engine.execution.workers import Workers
from spkframe.plugin import Floats, Voiceprint
from spkframe.voices.hearing import clip_of
from spkframe.voices.people import People

CASES = (
    *(("everyday_fused", harm) for harm in ("none", "calls", "intruder")),
    ("everyday", "none"),
)
"""A system, and the damage: all of the audio as calls, or an intruder over half of each test."""
RATES = (0.001, 0.01, 0.05)
DEALS = {1: 1, 3: 3, 20: 15}
"""For each size of library, how often all the speakers are dealt into libraries."""
PLAIN = {"frontend": ["mfcc", "speech"], "model": "mgm"}

Heard = dict[Voiceprint, str]
"""With the name of each one's speaker."""


def embedded(speech: Path, system_name: str, domain: str, harm: str) -> tuple[Heard, Heard]:
    """The enrolments and the tests."""
    system, rng = Recognizer(system_name).people.system, np.random.default_rng(0)
    in_enrolments = damage.call if harm == "calls" else damage.none
    in_tests = intrusions(speech).over_half if harm == "intruder" else in_enrolments

    def heard(recordings: Iterable[tuple[str, Floats]], purpose: Purpose) -> Heard:
        speakers = {}
        for name, samples in recordings:
            with suppress(AudioError):
                voiceprint = system.voiceprint(clip_of(AudioArray(samples, RATE)), purpose)
                speakers[system.with_all_features(voiceprint)] = name
        return speakers

    voices = people(speech, domain)
    enrolments = [(v.name, in_enrolments(v.enrolment, rng)) for v in voices if len(v.enrolment)]
    tests = [(voice.name, in_tests(test, rng)) for voice in voices for test in voice.tests]
    return heard(enrolments, "enroll"), heard(tests, "test")


def best_ratios(
    nobody: People, enrolments: Heard, tests: Heard, size: int
) -> tuple[Floats, Floats]:
    """Over many libraries: of known voices (minus infinity for a wrong name), and of strangers."""
    rng, speakers = np.random.default_rng(size), np.array(list(tests.values()))
    everyone = with_added({}, enrolments)
    known, strangers = [], []
    for _ in range(DEALS[size]):
        names = rng.permutation(list(everyone)).tolist()
        for start in range(0, len(names) - size + 1, size):
            members = {name: everyone[name] for name in names[start : start + size]}
            library, _ = nobody.with_voiceprints(members, Workers())
            ratios = np.nan_to_num(library.compare(list(tests)).scores, nan=-np.inf)
            is_known, best = np.isin(speakers, library.names), ratios.max(axis=0)
            is_right = np.array(library.names)[ratios.argmax(axis=0)] == speakers
            known.append(np.where(is_right, best, -np.inf)[is_known])
            strangers.append(best[~is_known])
    return np.concatenate(known), np.concatenate(strangers)


def cell(known: Floats, strangers: Floats, threshold: float) -> str:
    return f"{100 * np.mean(known > threshold):.0f} / {100 * np.mean(strangers > threshold):.2f}"


def ready_rows(speech: Path, folder: Path) -> Iterator[list[str]]:
    for (system, harm), domain in product(CASES, DOMAINS):
        if not (file := folder / f"{system} {harm} {domain}.pickle").exists():
            file.write_bytes(pickle.dumps(embedded(speech, system, domain, harm)))
        heard, nobody = pickle.loads(file.read_bytes()), Recognizer(system).people
        step = nobody.system.alternatives[1 if harm == "calls" else 0].calibrator
        label = domain if harm == "none" else f"{domain}, {harm}"
        for size in DEALS:
            ratios = best_ratios(nobody, *heard, size)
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
