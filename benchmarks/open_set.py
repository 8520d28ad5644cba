"""How often the default library names the right speaker, and a stranger.

    python benchmarks/open_set.py $SPEECH

Each library holds speakers drawn at random, with 30 s each. It is tested, through `Library`, on 3 s
of its own speakers and of others. No test is of a speaker whom the shipped model or its thresholds
learned from. A library of 50 is filled up with such speakers where there are too few others.
"""

import argparse
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from open_speakers import CORPORA, HALVES, RATE, Person, people, telephoned

from spkframe import AudioArray, AudioError, Corpus, Library, Utterance
from spkframe.data.arrays import Floats, Rng
from spkframe.engine.workers import local_workers
from spkframe.library.decision import Thresholds
from spkframe.metrics import cllr, eer, min_cllr

LIBRARIES = {1: 24, 3: 12, 20: 12, 50: 3}
"""How many to draw of each size."""
TESTS_PER_SPEAKER = 20
OWN_TESTS, STRANGERS_TESTS = 120, 150
"""At most, for each library of 20 or more. Smaller ones get a third of that."""
LINES = {"none": (False, False), "tests": (False, True), "enrolment": (True, False)}
"""Whether the enrolment and the tests pass through a simulated telephone line."""
COLUMNS = (
    "Corpus | Enrolled | Telephone | Named rightly | Named wrongly | Strangers named | "
    "Verify: missed | Verify: strangers accepted | EER | Cllr (least)"
)


@dataclass(frozen=True, eq=False)
class Outcome:
    truth: str
    named: str | None
    scores: dict[str, float]
    """Every enrolled speaker's; minus infinity if the test was refused."""

    @property
    def enrolled(self) -> bool:
        return self.truth in self.scores


def enrolled(path: Path, persons: Sequence[Person], line: bool, rng: Rng) -> Library:
    files = [
        Utterance(f"{each.name}/{number}", each.name, AudioArray(_sent(samples, line, rng), RATE))
        for each in persons
        for number, samples in enumerate(each.enrolment)
    ]
    library = Library(path)
    library.enroll_folder(Corpus("", tuple(files)))
    return library


def _sent(samples: Floats, line: bool, rng: Rng) -> Floats:
    return telephoned(samples, rng) if line else samples


def outcomes(
    everyone: Library, tested: Sequence[Person], size: int, line: bool, rng: Rng
) -> Iterator[Outcome]:
    tests = [(each.name, cut) for each in tested for cut in each.tests(3, TESTS_PER_SPEAKER)]
    names = [each.name for each in everyone.speakers()]
    own = [each.name for each in tested if each.enrolment]
    for _ in range(LIBRARIES[size]):
        # At least a third of the tested speakers stay strangers.
        chosen = set(rng.permutation(own)[: min(size, 2 * len(tested) // 3)])
        chosen |= set(rng.permutation([n for n in names if n not in own])[: size - len(chosen)])
        library = Library(shutil.copy(everyone.path, everyone.path.with_name("drawn.h5")))
        library.remove(*set(names) - chosen)
        drawn = []
        for inside, most in ((True, OWN_TESTS), (False, STRANGERS_TESTS)):
            side = [each for each in tests if (each[0] in chosen) == inside]
            drawn += [side[i] for i in rng.permutation(len(side))[: most // (1 if size > 3 else 3)]]

        def run(test: tuple[str, Floats], library: Library = library) -> Outcome:
            try:
                found = library.identify((test[1], RATE))
            except AudioError:
                return Outcome(test[0], None, {each.name: -np.inf for each in library.speakers()})
            return Outcome(test[0], found.speaker, dict(found.scores))

        with local_workers() as workers:
            yield from workers.map(run, [(n, _sent(cut, line, rng)) for n, cut in drawn], "")


def figures(found: Sequence[Outcome]) -> list[str]:
    own = [each for each in found if each.enrolled]
    strangers = [each for each in found if not each.enrolled]
    targets = np.array([each.scores[each.truth] for each in own])
    others = np.array([score for each in strangers for score in each.scores.values()])
    threshold = Thresholds.of_ratios(1).verify
    scores = np.maximum(np.r_[targets, others], -20)
    trials = scores, np.arange(len(scores)) < len(targets)
    return [
        _rate(own, [each.named == each.truth for each in own]),
        f"{np.mean([each.named not in (None, each.truth) for each in own]):.1%}",
        _rate(strangers, [each.named is not None for each in strangers]),
        f"{np.mean(targets <= threshold):.1%}",
        f"{np.mean(others > threshold):.1%}",
        f"{eer(*trials):.1%}",
        f"{cllr(*trials):.2f} ({min_cllr(*trials):.2f})",
    ]


def _rate(found: Sequence[Outcome], hits: Sequence[bool]) -> str:
    """With a 95% interval, from a bootstrap of the tests' speakers."""
    speaker = np.unique([each.truth for each in found], return_inverse=True)[1]
    counts, totals = np.bincount(speaker, hits), np.bincount(speaker)
    draws = np.random.default_rng(0).integers(len(totals), size=(2000, len(totals)))
    low, high = 100 * np.quantile(counts[draws].sum(1) / totals[draws].sum(1), [0.025, 0.975])
    return f"{np.mean(hits):.1%} ({low:.1f}-{high:.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[*LIBRARIES], choices=LIBRARIES)
    parser.add_argument("--corpora", nargs="+", default=[*CORPORA], choices=CORPORA)
    parser.add_argument("--lines", nargs="+", default=[*LINES], choices=LINES)
    arguments = parser.parse_args()
    print(f"| {COLUMNS} |\n" + "| --- " * (COLUMNS.count("|") + 1) + "|")
    for corpus in arguments.corpora:
        fitted, unseen = (list(people(arguments.speech, corpus, half)) for half in HALVES)
        fillers = fitted if len(unseen) < 60 else fitted[:15]
        for line in arguments.lines:
            with TemporaryDirectory() as folder:
                persons, rng = unseen + fillers * (line == "none"), np.random.default_rng(0)
                everyone = enrolled(Path(folder, "all.h5"), persons, LINES[line][0], rng)
                for size in (each for each in arguments.sizes if line == "none" or each == 20):
                    rng = np.random.default_rng(size)
                    found = list(outcomes(everyone, unseen, size, LINES[line][1], rng))
                    cells = [corpus, str(size), line, *figures(found)]
                    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
