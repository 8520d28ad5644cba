"""A closer look at a few systems: their scores, who is confused with whom, and errors by sex."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spkframe.data.arrays import Bools, Floats
from spkframe.data.results import Experiment, Result
from spkframe.metrics import Measurement, identification_errors, measure
from spkframe.metrics.identification import closed_set
from spkframe.metrics.inputs import blocks
from spkframe.report.rows import Row, grouped, lowest_eer

MAX_FEATURED = 9
MAX_CONFUSIONS = 6
SAMPLE = 100_000


def featured_rows(rows: Sequence[Row]) -> list[Row]:
    """The best point of each system in each condition; if many, the best of each condition."""
    scored = [row for row in rows if row.curve]
    best = list(map(lowest_eer, grouped(scored, lambda r: (r.condition, r.result.family)).values()))
    ranks = {
        row: rank
        for rivals in grouped(best, lambda row: row.condition).values()
        for rank, row in enumerate(sorted(rivals, key=lambda row: row.eer or 0))
    }
    kept = sorted(best, key=lambda row: ranks[row])[:MAX_FEATURED]
    return [row for row in best if row in kept]


def histograms(result: Result) -> tuple[Floats, Floats]:
    """Edges [bin + 1] without the far tails, and heights up to 1 [targets and non-targets, bin]."""
    scores, target = result.scores, result.trials.target
    sample = scores.flat[:: max(1, scores.size // SAMPLE)]
    finite = [kind[np.isfinite(kind)].astype(float) for kind in (scores[target], sample)]
    ends = [np.quantile(kind, [0.002, 0.5, 0.998]) for kind in finite if len(kind)] or [np.zeros(3)]
    high = float(np.max(ends))
    # Likelihoods of non-targets have a long low tail, which would squeeze the overlap into one bin.
    low = min(ends[0][0], max(ends[-1][0], 2.2 * ends[-1][1] - 1.2 * high))
    margin = 0.05 * (high - low) or max(1.0, abs(high))
    bins = int(np.clip(1.5 * np.sqrt(len(finite[0])), 36, 80))
    edges = np.linspace(low - margin, high + margin, bins + 1)
    counts = np.zeros((2, bins))
    for block in blocks(scores):
        counts[0] += np.histogram(scores[block][target[block]], edges)[0]
        counts[1] += np.histogram(scores[block][~target[block]], edges)[0]
    return edges, counts / np.maximum(counts.max(axis=1, keepdims=True), 1)


@dataclass(frozen=True)
class Confusion:
    speaker: str
    taken_for: str
    errors: int
    chances: int


def misidentifications(result: Result) -> list[Confusion] | None:
    """The pairs with the most misidentified tests; None if the trials identify nobody."""
    trials, matrices = result.trials, closed_set(result.trials, result.scores)
    if matrices is None:
        return None
    scores, target = matrices
    pairs: Counter[tuple[str, str]] = Counter()
    for test in np.flatnonzero(identification_errors(scores, target) > 0):
        column, own = scores[:, test], target[:, test]
        rival = np.where(own, -np.inf, column).argmax()
        # A failure is an error, but no confusion.
        if column[rival] >= column[own].max() > -np.inf and not own[rival]:
            pairs[trials.test_speakers[test], trials.model_speakers[rival]] += 1
    tests = Counter(trials.test_speakers)
    return [Confusion(*pair, n, tests[pair[0]]) for pair, n in pairs.most_common(MAX_CONFUSIONS)]


def false_acceptances(row: Row) -> list[Confusion]:
    """The pairs with the most false alarms at the threshold nearest the equal error rate."""
    if row.curve is None:
        return []
    trials = row.result.trials
    threshold = row.curve.thresholds[np.abs(row.curve.miss - row.curve.false_alarm).argmin()]
    names, numbers = np.unique([*trials.test_speakers, *trials.model_speakers], return_inverse=True)
    pair = numbers[trials.test] * len(names) + numbers[len(trials.tests) + trials.model]
    accepted = ~trials.target & (row.result.scores >= threshold) & (row.result.scores > -np.inf)
    pairs, errors = np.unique(pair[accepted], return_counts=True)
    return [
        Confusion(
            speaker=str(names[pairs[index] // len(names)]),
            taken_for=str(names[pairs[index] % len(names)]),
            errors=int(errors[index]),
            chances=int(np.count_nonzero(pair == pairs[index])),
        )
        for index in np.argsort(-errors, kind="stable")[:MAX_CONFUSIONS]
    ]


@dataclass(frozen=True)
class SexGroup:
    sex: str
    speakers: int
    tests: int
    measurement: Measurement


def by_sex(result: Result, experiment: Experiment) -> list[SexGroup]:
    """The figures of female and of male speakers' tests, each against all of its models."""
    trials = result.trials
    sexes = np.array([trials.sexes.get(speaker, "") for speaker in trials.test_speakers])
    return [
        _sex_group(sex, sexes == code, result, experiment)
        for code, sex in (("f", "Female"), ("m", "Male"))
        if code in sexes
    ]


def _sex_group(sex: str, chosen: Bools, result: Result, experiment: Experiment) -> SexGroup:
    trials, numbers = result.trials, np.flatnonzero(chosen)
    kept = chosen[trials.test.ravel()]
    part = replace(
        trials,
        tests=tuple(trials.tests[number] for number in numbers),
        test_speakers=tuple(trials.test_speakers[number] for number in numbers),
        model=trials.model if trials.is_matrix else trials.model[kept],
        test=np.searchsorted(numbers, trials.test[..., kept]),
        target=trials.target.compress(kept, axis=-1),
    )
    scores = result.scores.compress(kept, axis=-1)
    measurement = measure(part, scores, experiment.costs, seed=experiment.seed)
    return SexGroup(sex, len(set(part.test_speakers)), len(part.tests), measurement)
