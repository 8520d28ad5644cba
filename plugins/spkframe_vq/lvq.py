"""Learning vector quantisation: all speakers' codebooks, trained against each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from spkframe.plugin import Arrays, Floats, Frames, Ints, Rng, option
from spkframe_vq.vq import Vq

_OLVQ_RATE = 0.3
_LVQ_RATE = 0.03


@dataclass(frozen=True)
class Lvq(Vq):
    """Codebooks refined by Kohonen's supervised LVQ (Lin et al., section 2.1).

    It starts from each speaker's `vq` codebook. Each step takes one frame x, in random order, and
    moves the nearest codeword m of any speaker by `s * a * (x - m)`, with s = +1 if it is the right
    speaker's and -1 if not.

    - `lvq1`: a falls linearly from `rate` to 0.
    - `olvq1`: each codeword has its own a, which becomes `a / (1 + s a)`, at most `rate`.
    - `lvq2.1`: moves the two nearest if just one is right and `d1 / d2 > (1 - w) / (1 + w)`.
    - `lvq3`: as `lvq2.1`, and attracts both by `epsilon * a` if both are right.

    A speaker's model depends on who else is enrolled.
    """

    name = "lvq"

    rule: Literal["lvq1", "olvq1", "lvq2.1", "lvq3"] = option("lvq1", "How codewords move")
    rate: float | None = option(
        None, "a at the start; by default 0.3 for olvq1, else 0.03", minimum=0, maximum=0.9
    )
    steps_per_codeword: int = option(40, "The length of training", minimum=0, maximum=10_000)
    window: float = option(0.3, "w of lvq2.1 and lvq3", minimum=0, maximum=1)
    epsilon: float = option(0.1, "The share of a by which lvq3 attracts", minimum=0, maximum=1)

    def is_joint(self) -> bool:
        return True

    def refine(
        self, speakers: Sequence[Arrays], frames: Sequence[Frames], rng: Rng
    ) -> Sequence[Arrays]:
        sizes = [len(speaker["codebook"]) for speaker in speakers]
        if len(speakers) < 2:
            return speakers
        values = np.concatenate([each.values for each in frames])
        labels = np.repeat(np.arange(len(frames)), [len(each) for each in frames])
        order = np.resize(rng.permutation(len(values)), self.steps_per_codeword * sum(sizes))
        trained = self.train(
            np.concatenate([speaker["codebook"] for speaker in speakers]),
            np.repeat(np.arange(len(speakers)), sizes),
            values[order],
            labels[order],
        )
        return [{"codebook": each} for each in np.split(trained, np.cumsum(sizes)[:-1])]

    def train(self, codewords: Floats, owners: Ints, values: Floats, labels: Ints) -> Floats:
        """`codewords` [codeword, channel] after one step for each row of `values`, in order."""
        centre = codewords.mean(axis=0)
        words, points = codewords - centre, values - centre
        # lifted @ table is |x|^2 / 2 - |x - m|^2 / 2 for every codeword m at once.
        lifted = np.column_stack([points, np.ones(len(points))]).astype(np.float32)
        table = np.ascontiguousarray(np.vstack([words.T, -np.vecdot(words, words) / 2]), np.float32)

        def move(word: int, point: Floats, share: float) -> None:
            moved = words[word]
            moved += share * (point - moved)
            table[:-1, word], table[-1, word] = moved, -moved.dot(moved) / 2

        default = _OLVQ_RATE if self.rule == "olvq1" else _LVQ_RATE
        start = default if self.rate is None else self.rate
        own_rates, owner = [start] * len(words), owners.tolist()
        least_ratio = ((1 - self.window) / (1 + self.window)) ** 2
        for step, (point, label) in enumerate(zip(points, labels.tolist(), strict=True)):
            closeness = lifted[step].dot(table)
            first, rate = int(closeness.argmax()), start * (1 - step / len(points))
            sign = 1 if owner[first] == label else -1
            if self.rule == "lvq1":
                move(first, point, sign * rate)
            elif self.rule == "olvq1":
                rate = own_rates[first]
                move(first, point, sign * rate)
                own_rates[first] = min(start, rate / (1 + sign * rate))
            else:
                closeness[first] = -np.inf
                second = int(closeness.argmax())
                if (owner[second] == label) != (sign > 0):
                    near, far = point - words[first], point - words[second]
                    if near.dot(near) > least_ratio * far.dot(far):
                        move(first, point, sign * rate)
                        move(second, point, -sign * rate)
                elif sign > 0 and self.rule == "lvq3":
                    move(first, point, self.epsilon * rate)
                    move(second, point, self.epsilon * rate)
        trained: Floats = words + centre
        return trained
