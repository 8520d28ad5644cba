"""How often a library names the right speaker, and a stranger, in everyday situations.

    python benchmarks/situations.py $SPEECH [--system NAME] [--rows WORD...]

The speakers of a corpus are dealt into libraries of the row's size. Each library is tested through
`spkframe.Library`, on its own speakers and on strangers. A refused test counts as not named.
"""

import argparse
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import damage
import numpy as np
from damage import RATE, Damage
from people import DOMAINS, REAL_TALK, Person, intrusions, people, with_longer_tests

from spkframe import AudioArray, AudioError, Corpus, Library, Recognizer, Utterance, match
from spkframe.metrics import cllr, min_cllr
from spkframe.recipe.stored import ready_systems

OWN_TESTS = 2
"""Of each enrolled speaker."""
STRANGERS_TESTS = 210
"""In each row, shared among its libraries."""
PAIRS = {True: 100, False: 300}
"""For `match`: of one person, and of two."""
MATCH = "`match`, on AN4's pairs of one sex"
COLUMNS = ("Situation", "Enrolled", "Named rightly, %", "Strangers named, %", "Cllr", "minCllr")


@dataclass(frozen=True)
class Situation:
    name: str
    size: int = 20
    in_tests: Damage = damage.none
    in_enrolments: Damage = damage.none
    domain: str = DOMAINS[0]
    seconds: int | None = None
    """Of each test, if it is longer than usual."""


SITUATIONS = (
    Situation("LibriSpeech"),
    Situation("Noise", in_tests=damage.noise),
    Situation("Echoing room", in_tests=damage.room),
    Situation("Clipped", in_tests=damage.clipping),
    Situation("Low bit rate", in_tests=damage.codec),
    Situation("Music behind", in_tests=damage.music),
    Situation("Ringing first", in_tests=damage.ringing),
    Situation("Long room tone", in_tests=damage.waiting),
    Situation("Tests of 1 s", in_tests=damage.brief),
    Situation("Tests are calls", in_tests=damage.call),
    Situation("All are calls", 20, damage.call, damage.call),
    Situation("All are calls", 1, damage.call, damage.call),
    *(Situation(DOMAINS[0], size) for size in (3, 1)),
    *(Situation(domain, size, domain=domain) for domain in DOMAINS[1:] for size in (20, 3, 1)),
    *(Situation(REAL_TALK, size, domain=REAL_TALK) for size in (6, 1)),
)


def with_intruders(speech: Path) -> Iterator[Situation]:
    intruder = intrusions(speech)
    for domain in DOMAINS:
        prefix = f"{domain}, intruder"
        yield Situation(f"{prefix} over half", in_tests=intruder.over_half, domain=domain)
        yield Situation(f"{prefix} on television", in_tests=intruder.television, domain=domain)
        yield Situation(f"{prefix} speaks first", in_tests=intruder.speaks_first, domain=domain)
    for seconds in (6, 15, 60):
        name = f"Tests of {seconds} s"
        yield Situation(name, seconds=seconds)
        yield Situation(f"{name}, television", in_tests=intruder.television, seconds=seconds)


@dataclass(frozen=True, eq=False)
class Outcome:
    truth: str
    is_enrolled: bool
    named: str | None
    scores: dict[str, float]
    """Empty if the test was refused."""


@cache
def everyone(folder: Path, system: str, voices: tuple[Person, ...], change: Damage) -> Library:
    rng = np.random.default_rng(0)
    files = [
        Utterance(person.name, person.name, AudioArray(change(person.enrolment, rng), RATE))
        for person in voices
        if len(person.enrolment)
    ]
    library = Library(Path(mkdtemp(dir=folder), "all.h5"), recipe=system)
    library.enroll_folder(Corpus("", tuple(files)))
    return library


def libraries(whole: Library, size: int) -> Iterator[Library]:
    """Copies that each keep other speakers. A library of 20 may be one short."""
    names = np.random.default_rng(size).permutation([speaker.name for speaker in whole.speakers()])
    for start in range(0, len(names) - size + size // 20 + 1, size):
        library = Library(shutil.copy(whole.path, whole.path.with_name(f"{start}.h5")))
        library.remove(*names[:start].tolist(), *names[start + size :].tolist())
        yield library


def outcomes(
    known: Sequence[Library], voices: Sequence[Person], change: Damage
) -> Iterator[Outcome]:
    rng = np.random.default_rng(0)
    for library in known:
        names = {speaker.name for speaker in library.speakers()}
        members = [
            (person.name, person.tests[index])
            for person in voices
            if person.name in names
            for index in rng.permutation(len(person.tests))[:OWN_TESTS]
        ]
        others = [(p.name, test) for p in voices if p.name not in names for test in p.tests]
        drawn = rng.permutation(len(others))[: STRANGERS_TESTS // len(known)]
        for truth, samples in members + [others[index] for index in drawn]:
            try:
                answer = library.identify((change(samples, rng), RATE))
            except AudioError:
                yield Outcome(truth, truth in names, None, {})
            else:
                yield Outcome(truth, truth in names, answer.speaker, dict(answer.scores))


def matches(speech: Path, system: str) -> Iterator[Outcome]:
    """Pairs of AN4's recordings. The first letter of a speaker's folder gives their sex."""
    rng, recognizer = np.random.default_rng(0), Recognizer(recipe=system)
    files = sorted(speech.glob("an4/*/*.flac"))
    pairs = [(a, b) for a, b in combinations(files, 2) if a.parent.name[0] == b.parent.name[0]]
    for is_one, count in PAIRS.items():
        among = [(a, b) for a, b in pairs if (a.parent == b.parent) == is_one]
        for a, b in (among[index] for index in rng.permutation(len(among))[:count]):
            name = a.parent.name
            try:
                answer = match(a, b, recognizer=recognizer)
            except AudioError:
                yield Outcome(name, is_one, None, {})
            else:
                yield Outcome(name, is_one, name if answer.same else None, {name: answer.llr})


def figures(tests: Sequence[Outcome]) -> list[str]:
    """Cllr is of the speakers' own scores and of all the strangers' scores."""
    known = [test for test in tests if test.is_enrolled]
    strangers = [test for test in tests if not test.is_enrolled]
    targets = [test.scores[test.truth] for test in known if test.truth in test.scores]
    scores = np.array(targets + [score for test in strangers for score in test.scores.values()])
    trials = scores, np.arange(len(scores)) < len(targets)
    return [
        _percent(known, [test.named == test.truth for test in known], 0),
        _percent(strangers, [test.named is not None for test in strangers], 1),
        f"{cllr(*trials):.2f}",
        f"{min_cllr(*trials):.2f}",
    ]


def _percent(tests: Sequence[Outcome], hits: Sequence[bool], digits: int) -> str:
    """With a 95% interval from resampling the tests' speakers, or else by the rule of three."""
    speaker = np.unique([test.truth for test in tests], return_inverse=True)[1]
    counts, totals = np.bincount(speaker, hits), np.bincount(speaker)
    draws = np.random.default_rng(0).integers(len(totals), size=(2000, len(totals)))
    low, high = np.quantile(counts[draws].sum(1) / totals[draws].sum(1), [0.025, 0.975])
    shares = np.mean(hits), min(low, 1 - 3 / len(hits)), max(high, 3 / len(hits))
    return "{} ({} to {})".format(*(f"{100 * share:.{digits}f}" for share in shares))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--system", default=ready_systems()[0], choices=ready_systems())
    parser.add_argument("--rows", nargs="+", default=[""], help="Words in the rows' names")
    arguments = parser.parse_args()
    print(f"| {' | '.join(COLUMNS)} |\n" + "| --- " * len(COLUMNS) + "|")
    with TemporaryDirectory() as folder:
        for row in (*SITUATIONS, *with_intruders(arguments.speech)):
            if any(word.lower() in row.name.lower() for word in arguments.rows):
                voices = tuple(people(arguments.speech, row.domain))
                whole = everyone(Path(folder), arguments.system, voices, row.in_enrolments)
                if row.seconds:
                    voices = tuple(with_longer_tests(arguments.speech, row.seconds))
                tests = list(outcomes(list(libraries(whole, row.size)), voices, row.in_tests))
                cells = [row.name, str(row.size), *figures(tests)]
                print(f"| {' | '.join(cells)} |", flush=True)
    if any(word.lower() in MATCH.lower() for word in arguments.rows):
        cells = [MATCH, "1", *figures(list(matches(arguments.speech, arguments.system)))]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
