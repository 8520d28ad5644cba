"""Measures `spkframe calibrate`: python benchmarks/calibration.py $SPEECH SYSTEM CASE...

A case is readers, clean (those of dev-clean), calls, ocean or an4.
Each draw calibrates on some speakers. Of the others, half are enrolled and half are strangers.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import damage
import numpy as np
from people import people

from spkframe import AudioArray, Corpus, Recognizer, Utterance
from spkframe.data.decision import decide
from spkframe.engine.execution.workers import local_workers
from spkframe.library.calibration.calibrating import calibrated
from spkframe.library.calibration.speech import labelled_speech

CASES = dict.fromkeys(("readers", "clean", "calls"), "LibriSpeech")
CASES |= {"ocean": "speechocean762", "an4": "AN4"}
DRAWS, HINDSIGHT = 30, 0.03


def corpus_of(speech: Path, case: str) -> Corpus:
    rng, utterances = np.random.default_rng(0), []
    for person in people(speech, CASES[case]):
        is_clean = (speech / "LibriSpeech/dev-clean" / person.name).exists()
        if not len(person.enrolment) or (case == "clean" and not is_clean):
            continue
        harm = damage.call if case == "calls" else damage.none
        for number, samples in enumerate([person.enrolment, *person.tests]):
            audio = AudioArray(harm(samples, rng), damage.RATE)
            role = "test" if number else "enroll"
            utterances.append(Utterance(f"{person.name}/{number}", person.name, audio, role=role))
    return Corpus(case, tuple(utterances))


def of_speakers(speech, names):
    enrolments = {name: speech.enrolments[name] for name in names}
    tests = {test: speech.tests[test] for test in speech.tests if test.speaker in names}
    return replace(speech, enrolments=enrolments, tests=tests)


def outcomes(nobody, speech, enrolled, workers):
    """Each test's best ratio, and whether it is named, is closest to its speaker, is a stranger."""
    library, _ = nobody.with_voiceprints(of_speakers(speech, enrolled).enrolments, workers)
    comparison = library.compare(list(speech.tests.values()))
    for column, test in enumerate(speech.tests):
        decision = decide(comparison.scores[:, column], library.rules(comparison.scored_by(column)))
        is_right = library.names[decision.row] == test.speaker
        yield decision.score, decision.accepted, is_right, test.speaker not in enrolled


def row(nobody, speech, size, workers):
    rng, before, after, stored = np.random.default_rng(1), [], [], 0
    for _ in range(DRAWS):
        names = rng.permutation(list(speech.enrolments)).tolist()
        fitting, others = of_speakers(speech, names[:size]), of_speakers(speech, names[size:])
        fitted, calibration = calibrated(nobody, fitting, Corpus("own", ()), workers)
        stored += calibration.stored
        before += outcomes(nobody, others, names[size::2], workers)
        after += outcomes(fitted, others, names[size::2], workers)
    cells = []
    for stage in (before, after):
        ratios, named, right, stranger = map(np.array, zip(*stage, strict=True))
        in_hindsight = ratios > np.quantile(ratios[stranger], 1 - HINDSIGHT)
        shares = (named & right)[~stranger], named[stranger], (in_hindsight & right)[~stranger]
        cells.append("{:.0%} / {:.1%} | {:.0%}".format(*map(np.mean, shares)))
    return f"{size} | {' | '.join(cells)} | {stored} of {DRAWS}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("system")
    parser.add_argument("cases", nargs="+", choices=CASES)
    given = parser.parse_args()
    nobody = Recognizer(given.system).people
    print("| Case | Fitted on | Before | In hindsight | After | In hindsight | Stored |")
    with local_workers(1) as workers:
        for case in given.cases:
            speech = labelled_speech(nobody, corpus_of(given.speech, case), workers)
            for size in (10, 20):
                print(f"| {case} | {row(nobody, speech, size, workers)} |", flush=True)


if __name__ == "__main__":
    main()
