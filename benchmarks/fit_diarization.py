"""Fits the clusterers' options on simulated hard conversations.

    python benchmarks/fit_diarization.py $SPEECH [--clusterers linked_ward vbx]

Each option in turn is moved from its default, for as long as that clearly lowers the cost: the
diarization error in %, plus one point for each tenth of the conversations that is miscounted. No
real conversation is used. It needs the networks, and takes about a quarter of an hour.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from hard_conversations import hard_conversation
from spliced import RATE

import spkframe
from spkframe.engine.execution.workers import Workers, local_workers
from spkframe.engine.pipeline.diarization.diarizer import Diarizer, turns_of
from spkframe.engine.pipeline.diarization.sides import Side
from spkframe.engine.pipeline.diarization.stretches import EmbeddedStretches
from spkframe.lists import Turn
from spkframe.metrics import DiarizationError, diarization_error
from spkframe.plugin import Clusterer, EmbeddedSpeech, Floats, Ints
from spkframe_diarization import Agglomerative, LinkedWard, Spectral, Vbx

COLLAR = 0.25
CLEAR_GAIN = 0.25
"""Points of cost. With 200 conversations, less is chance."""
MOST_RATIO_SHIFT = 4.0
"""People in one room share a microphone and a language, which raises the ratios between them.
Spliced readers do not, so each conversation's ratios are raised by up to this much."""
STEPS = {
    LinkedWard: {"offset": 0.5, "distance": 2, "ratio": 0.2, "links": 1, "minor": 1},
    Agglomerative: {"threshold": 0.03, "min_cluster": 1, "min_seconds": 0.2},
    Spectral: {"neighbours": 0.04, "min_neighbours": 2, "min_seconds": 0.2},
    Vbx: {"fa": 0.05, "fb": 2, "loop": 0.2},
}


@dataclass(frozen=True)
class Shifted(Clusterer):
    """Another clusterer, which is given raised ratios and no question about doubt."""

    inner: Clusterer = LinkedWard()  # noqa: RUF009
    shift: float = 0.0

    def cluster(self, speech: EmbeddedSpeech, fewest: int, most: int) -> Ints:
        def scores(groups: Sequence[Ints]) -> Floats:
            assert speech.scores is not None
            return speech.scores(groups) + self.shift

        return self.inner.cluster(replace(speech, scores=scores), fewest, most)


def measure(
    diarizer: Diarizer,
    made: Sequence[tuple[dict[Side, EmbeddedStretches], list[Turn]]],
    clusterer: Clusterer,
) -> tuple[float, float]:
    """The diarization error, and the share of the conversations that is miscounted."""
    total, miscounted = DiarizationError(), 0
    for seed, (stretches, truth) in enumerate(made):
        shift = np.random.default_rng(seed).uniform(0, MOST_RATIO_SHIFT)
        shifted = replace(diarizer, clusterer=Shifted(inner=clusterer, shift=shift))
        voices = shifted.cluster(stretches, Workers()).voices
        names = [str(number) for number in range(len(voices))]
        total += diarization_error(turns_of(voices, names), truth, COLLAR)
        miscounted += len(voices) != len({turn.speaker for turn in truth})
    return total.rate, miscounted / len(made)


def fit(best: Clusterer, errors: Callable[[Clusterer], tuple[float, float]]) -> None:
    def cost(clusterer: Clusterer) -> float:
        return float(np.dot(errors(clusterer), (100, 10)))

    lowest, moved = cost(best), True
    while moved:
        moved = False
        for name, step in STEPS[type(best)].items():
            for value in (getattr(best, name) + step, getattr(best, name) - step):
                try:
                    tried = replace(best, **{name: round(value, 3)})
                except spkframe.SpkframeError:  # It is out of the option's range.
                    continue
                if (tried_cost := cost(tried)) < lowest - CLEAR_GAIN:
                    best, lowest, moved = tried, tried_cost, True
                    break
    error, miscounted = errors(best)
    options = ", ".join(f"{name} = {getattr(best, name)}" for name in STEPS[type(best)])
    print(f"{best.name}: {options}; {error:.1%} error, {1 - miscounted:.0%} counted rightly")


def main() -> None:
    classes = {cls.name: cls for cls in STEPS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--clusterers", nargs="+", choices=classes, default=list(classes))
    parser.add_argument("--conversations", type=int, default=200)
    options = parser.parse_args()
    recognizer = spkframe.Recognizer("everyday_campplus", settings={"segmenter": "pyannote"})
    diarizer = Diarizer.of(recognizer.people.system, recognizer.system)

    def embedded(seed: int) -> tuple[dict[Side, EmbeddedStretches], list[Turn]]:
        samples, truth = hard_conversation(options.speech, seed)
        side = Side(spkframe.AudioArray(samples, RATE))
        return {side: diarizer.embed(side, Workers())}, truth

    with local_workers() as workers:
        made = list(workers.map(embedded, range(options.conversations), "Embedding"))
    for name in options.clusterers:
        fit(classes[name](), lambda clusterer: measure(diarizer, made, clusterer))


if __name__ == "__main__":
    main()
