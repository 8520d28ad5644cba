"""Background speech in memory, for steps that learn from nothing else."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from spkframe.plugin import Background, Channels, Example, Frames


def frames_of(values, kind="embedding"):
    values = np.asarray(values, np.float32)
    times = 0.01 * np.arange(len(values))[:, None] + [0, 0.025]
    channels = Channels.spanning(kind, values.shape[1], 0, 8000)
    return Frames(values, channels, times, np.zeros(len(values)))


class InMemory(Background):
    """Each speaker's rows as two excerpts, in different batches."""

    def __init__(self, speakers, kind):
        self.batches = [
            [
                Example(frames_of(np.array_split(rows, 2)[half], kind), str(who), str(half))
                for who, rows in enumerate(speakers)
                if len(rows) > half
            ]
            for half in (0, 1)
        ]

    def map(self, function):
        return (function(batch) for batch in self.batches if batch)


def fitted(step, speakers, kind="embedding"):
    training = SimpleNamespace(
        background=InMemory(speakers, kind), map=map, rng=np.random.default_rng(0)
    )
    return replace(step, state=step.fit(training))


def applied(step, values, kind="embedding"):
    return step.apply(frames_of(values, kind), np.random.default_rng(0)).values
