"""Fits the clusterers' options on simulated hard conversations, and measures them on others.

    python benchmarks/fit_diarization.py $SPEECH [--clusterers linked_ward vbx]

`linked_ward` gets the weights under which the true joins are most likely. That fit does not start
from the defaults. For a baseline, each option in turn is moved from its default, for as long as
that clearly lowers the cost: the diarization error in %, plus one point for each tenth of the
conversations that is miscounted. The table is of other seeds and other readers. No real
conversation is used. It needs the networks, and takes about 20 minutes on one core.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from hard_conversations import FITTING_READERS, KINDS, OTHER_READERS, hard_conversation
from scipy.optimize import minimize
from spliced import RATE

import spkframe
from spkframe.audio import AudioFile
from spkframe.data.options import option_types
from spkframe.data.turns import joined_turns
from spkframe.engine.execution.workers import Workers, local_workers
from spkframe.engine.pipeline.diarization.clustering import ANY_NUMBER, clustered
from spkframe.engine.pipeline.diarization.diarizer import BRIDGED_SECONDS, Diarizer
from spkframe.engine.pipeline.diarization.sides import Side
from spkframe.lists import Turn
from spkframe.metrics import DiarizationError, diarization_error
from spkframe.plugin import Bools, Clusterer, EmbeddedSpeech, Floats
from spkframe_diarization import Agglomerative, LinkedWard, Spectral, Vbx
from spkframe_diarization.cluster_statistics import Clusters, Items
from spkframe_diarization.linked_ward import terms

COLLAR = 0.25
ROUNDS = [name for name, kind in KINDS.items() if kind.is_round]
USUAL_KINDS = [name for name in KINDS if name not in ("Crowd", *ROUNDS)]
FITTED = [
    *zip(cycle(USUAL_KINDS), range(450)),
    *(("Crowd", seed) for seed in range(450, 456)),
    *zip(cycle(ROUNDS), range(456, 496)),
]
MEASURED = [
    *zip(cycle(USUAL_KINDS), range(1008, 1116)),
    *(("One-minute call", seed) for seed in range(2000, 2060)),
    *(("Crowd", seed) for seed in range(3000, 3006)),
    *zip(cycle(ROUNDS), range(4000, 4024)),
]
"""The kind and the seed of each conversation."""
RATIO_SHIFTS = (-2.0, 3.0)
"""Real people in one room are more alike than readers, and a real voice varies more. So in fitting,
each conversation's ratios are shifted by an amount from this range."""
SPLIT_COST = 2.0
"""Of a person too many, beside one too few, in talk of a few people. Real voices are split more
often than simulated ones. One label for a whole conversation costs as much."""
FIRST_WEIGHTS = {"offset": 6.0, "distance": 15.0}
"""The fit starts from a rough bar on the distance, with all other weights at 0."""
FITS = 4
WIDER_ODDS = 2.0
"""The fit also sees joins whose log odds are this much above those that need a ratio."""
CLEAR_GAIN = 0.25
"""Points of cost. Less is chance."""
BASELINE_STEPS = {
    Agglomerative: {"threshold": 0.03, "min_cluster": 1, "min_seconds": 0.2},
    Spectral: {"neighbours": 0.04, "min_neighbours": 2, "min_seconds": 0.2},
    Vbx: {"fa": 0.05, "fb": 2, "loop": 0.2},
}


@dataclass(frozen=True)
class Case:
    kind: str
    seed: int
    speech: EmbeddedSpeech
    truth: Sequence[Turn]

    def with_shifted_ratios(self) -> "Case":
        scores = self.speech.scores
        shift = np.random.default_rng(self.seed).uniform(*RATIO_SHIFTS)
        return replace(self, speech=replace(self.speech, scores=lambda rows: scores(rows) + shift))

    def seconds_by_person(self) -> Floats:
        """[stretch, person] how long each truly speaks in it."""
        starts, ends = np.array([(turn.start, turn.end) for turn in self.truth]).T
        times = self.speech.times
        shared = np.maximum(np.minimum(times[:, 1:], ends) - np.maximum(times[:, :1], starts), 0)
        people = np.unique([turn.speaker for turn in self.truth], return_inverse=True)[1]
        return shared @ np.eye(people.max() + 1)[people]


@dataclass(frozen=True)
class Choice:
    """A cluster may belong to one of the larger ones, or be a person of its own."""

    terms: dict[str, Floats]
    """[larger cluster] for each weight."""
    is_same: Bools
    """[larger cluster] whether its main speaker is this cluster's."""
    seconds: float


def choices(step: LinkedWard, case: Case) -> Iterator[Choice]:
    """Those of each next join, with the system's ratios and without."""
    items, spoken = Items.of(case.speech, 1), case.seconds_by_person()
    scored = replace(step, offset=step.offset - WIDER_ODDS).candidates(items, 1)
    for first in (scored, Clusters.of(items, scored.members)):
        for clusters, _ in step.joins(first):
            if len(clusters) == 1:
                break
            people = np.array([spoken[rows].sum(axis=0).argmax() for rows in clusters.members])
            odds = step.odds(clusters)
            index = np.logaddexp.reduce(odds, axis=1).argmax()
            larger = np.isfinite(odds[index])
            values = {name: term[index, larger] for name, term in terms(clusters).items()}
            is_same = people[larger] == people[index]
            yield Choice(values, is_same, clusters.seconds[index])


def most_likely_weights(made: Sequence[Choice]) -> dict[str, float]:
    """A multinomial logistic regression, in which any of the true joins counts as right."""
    names = list(made[0].terms)
    values = np.concatenate([np.column_stack(list(choice.terms.values())) for choice in made])
    is_same = np.concatenate([choice.is_same for choice in made])  # [pair]
    owners = np.repeat(np.arange(len(made)), [len(choice.is_same) for choice in made])
    is_own_person = np.bincount(owners, is_same) == 0  # [choice]
    # Between counting people, where all clusters weigh alike, and the error, which goes by seconds.
    importance = np.sqrt([choice.seconds for choice in made])
    is_last = np.bincount(owners, values[:, names.index("last")]) != 0
    is_crowd = np.bincount(owners, values[:, names.index("crowd")]) != 0
    importance[np.where(is_last, is_own_person, ~is_own_person & ~is_crowd)] *= SPLIT_COST
    importance /= importance.sum()

    def cost_and_gradient(weights: Floats) -> tuple[float, Floats]:
        odds = np.exp(np.clip(values @ weights, -60, 60))
        total = np.bincount(owners, odds) + 1
        right = np.bincount(owners, odds * is_same) + is_own_person
        slopes = importance[owners] * odds * (1 / total[owners] - is_same / right[owners])
        return importance @ np.log(total / right), slopes @ values

    best = minimize(cost_and_gradient, np.zeros(len(names)), jac=True).x
    return dict(zip(names, best.round(2).tolist(), strict=True))


def fitted_linked_ward(cases: Sequence[Case]) -> LinkedWard:
    """The weights decide which choices are met, so each fit is on those that the last one meets."""
    shifted = [case.with_shifted_ratios() for case in cases if len(case.speech) > 1]
    unweighted = dict.fromkeys(option_types(LinkedWard).keys() - {"enabled", "caution"}, 0.0)
    step = LinkedWard(**(unweighted | FIRST_WEIGHTS))
    for _ in range(FITS):
        made = [choice for case in shifted for choice in choices(step, case)]
        step = replace(step, **most_likely_weights(made))
    return step


def fitted_baseline(best: Clusterer, cases: Sequence[Case]) -> Clusterer:
    def cost(clusterer: Clusterer) -> float:
        error, surplus = measure(clusterer, cases)
        return 100 * error + 10 * float(np.mean(surplus != 0))

    lowest, moved = cost(best), True
    while moved:
        moved = False
        for name, step in BASELINE_STEPS[type(best)].items():
            for value in (getattr(best, name) + step, getattr(best, name) - step):
                try:
                    tried = replace(best, **{name: round(value, 3)})
                except spkframe.SpkframeError:  # It is out of the option's range.
                    continue
                if (tried_cost := cost(tried)) < lowest - CLEAR_GAIN:
                    best, lowest, moved = tried, tried_cost, True
                    break
    return best


def measure(clusterer: Clusterer, cases: Sequence[Case]) -> tuple[float, Floats]:
    """The diarization error, and [case] how many people too many it found."""
    total, surplus = DiarizationError(), []
    for case in cases:
        labels = clustered(clusterer, case.speech, ANY_NUMBER)
        stretches = zip(case.speech.times.tolist(), labels, strict=True)
        turns = [Turn(start, end, str(label)) for (start, end), label in stretches]
        total += diarization_error(joined_turns(turns, BRIDGED_SECONDS), case.truth, COLLAR)
        surplus.append(len(set(labels)) - len({turn.speaker for turn in case.truth}))
    return total.rate, np.array(surplus)


def report(clusterer: Clusterer, cases: Sequence[Case]) -> None:
    print(f"\n{clusterer}\n")
    print("| Kind | Error | Counted rightly | Too many | Too few |\n" + "| --- " * 5 + "|")
    for kind in [*KINDS, "All"]:
        error, surplus = measure(clusterer, [case for case in cases if kind in (case.kind, "All")])
        counts = f"{sum(surplus == 0)} of {len(surplus)} | {sum(surplus > 0)} | {sum(surplus < 0)}"
        print(f"| {kind} | {error:.1%} | {counts} |", flush=True)


def simulated(
    diarizer: Diarizer, speech: Path, corpora: Sequence[str], folder: Path, which: tuple[str, int]
) -> Case | None:
    """None if no speech is found. The audio stays in `folder`, since scoring reads it again."""
    kind, seed = which
    samples, truth = hard_conversation(speech, KINDS[kind], seed, corpora)
    soundfile.write(folder / f"{seed}.wav", samples, RATE, "FLOAT")
    side = Side(AudioFile(folder / f"{seed}.wav"))
    stretches = diarizer.embed(side, Workers())
    if not truth or not len(stretches.embedded):
        return None
    return Case(kind, seed, diarizer.speech(side, stretches, Workers()), truth)


def main() -> None:
    classes = {cls.name: cls for cls in (LinkedWard, *BASELINE_STEPS)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--clusterers", nargs="+", choices=classes, default=list(classes))
    options = parser.parse_args()
    recognizer = spkframe.Recognizer("everyday_fused", settings={"segmenter": "pyannote"})
    diarizer = Diarizer.of(recognizer.people.system, recognizer.system)
    with TemporaryDirectory() as folder, local_workers() as workers:

        def cases(chosen: Sequence[tuple[str, int]], corpora: Sequence[str]) -> list[Case]:
            make = partial(simulated, diarizer, options.speech, corpora, Path(folder))
            return [case for case in workers.map(make, chosen, "Embedding") if case]

        fitting, others = cases(FITTED, FITTING_READERS), cases(MEASURED, OTHER_READERS)
        for name in options.clusterers:
            if classes[name] is LinkedWard:
                report(fitted_linked_ward(fitting), others)
            else:
                report(fitted_baseline(classes[name](), fitting), others)


if __name__ == "__main__":
    main()
