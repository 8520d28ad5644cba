"""Measures `spkframe calibrate`: python benchmarks/calibration.py $SPEECH SYSTEM CASE...

A case is readers, clean (those of dev-clean), calls, ocean or an4.
Each draw calibrates on some speakers. Of the others, half
are enrolled and half are strangers.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import damage
import numpy as np
from people import people

from spkframe import AudioArray, Corpus, Recognizer, Utterance
from spkframe.engine.execution.workers import local_workers
from spkframe.library import calibrating

CASES = dict.fromkeys(("readers", "clean", "calls"), "LibriSpeech")
CASES |= {"ocean": "speechocean762", "an4": "AN4"}
DRAWS, HINDSIGHT = 30, 0.03


def corpus_of(speech: Path, case: str) -> Corpus:
    rng, utterances = np.random.default_rng(0), []
    for person in (each for each in people(speech, CASES[case]) if len(each.enrolment)):
        if case == "clean" and not (speech / "LibriSpeech/dev-clean" / person.name).exists():
            continue
        for number, samples in enumerate([person.enrolment, *person.tests]):
            audio = AudioArray(
                damage.call(samples, rng) if case == "calls" else samples, damage.RATE
            )
            role = "test" if number else "enroll"
            utterances.append(Utterance(f"{person.name}/{number}", person.name, audio, role=role))
    return Corpus(case, tuple(utterances))


def of_speakers(speech, names):
    models = {name: speech.models[name] for name in names}
    return replace(speech, models=models, tests=[t for t in speech.tests if t[0].speaker in names])


def decided(contents, speech, enrolled, workers):
    """[test] the best ratio, its threshold, whether its name is right, and if it is a stranger."""
    system = contents.enrolled.with_speakers(of_speakers(speech, enrolled).models, workers)[0]
    scored = system.scores([system.joined([features]) for _, features in speech.tests])
    best, spoken = scored.scores.values.argmax(axis=0), [each.speaker for each, _ in speech.tests]
    parts = scored.part[best, np.arange(len(best))]
    thresholds = [contents.calibrator_of(part).threshold(len(enrolled)) for part in parts]
    right = np.array(list(system.speakers))[best] == spoken
    return scored.scores.values.max(axis=0), thresholds, right, ~np.isin(spoken, enrolled)


def row(contents, speech, size, workers):
    rng, found, stored = np.random.default_rng(1), [], 0
    for _ in range(DRAWS):
        names = rng.permutation(list(speech.models)).tolist()
        own, others = of_speakers(speech, names[:size]), of_speakers(speech, names[size:])
        fitted, result = calibrating.calibrated(contents, own, Corpus("own", ()), workers)
        stored += result.stored
        found.append([decided(c, others, names[size::2], workers) for c in (contents, fitted)])
    cells = []
    for stage in zip(*found, strict=True):
        ratios, thresholds, right, stranger = map(np.concatenate, zip(*stage, strict=True))
        named = ratios > thresholds
        best = ratios > np.quantile(ratios[stranger], 1 - HINDSIGHT)
        shares = (named & right)[~stranger], named[stranger], (best & right)[~stranger]
        cells.append("{:.0%} / {:.1%} | {:.0%}".format(*map(np.mean, shares)))
    return f"{size} | {' | '.join(cells)} | {stored} of {DRAWS}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("system")
    parser.add_argument("cases", nargs="+", choices=CASES)
    given = parser.parse_args()
    contents = Recognizer(given.system).contents
    print("| Case | Fitted on | Before | In hindsight | After | In hindsight | Stored |")
    with local_workers(1) as workers:
        for case in given.cases:
            speech = calibrating.labelled_speech(contents, corpus_of(given.speech, case), workers)
            for size in (10, 20):
                print(f"| {case} | {row(contents, speech, size, workers)} |", flush=True)


if __name__ == "__main__":
    main()
