from dataclasses import dataclass, replace

import numpy as np
import pytest

from spkframe.audio import AudioArray
from spkframe.engine.pipeline.clip import Clip
from spkframe.plugin import Analyzer, Channels, Frames


@dataclass(frozen=True)
class Duration(Analyzer):
    name = "duration"

    def apply(self, audio):
        channels, times = Channels.spanning("embedding", 1, 0, 4000), [[0, audio.seconds]]
        return Frames([[audio.seconds]], channels, np.array(times), np.zeros(1))


class Embedding(Duration):
    gives = "embedding"


@pytest.mark.parametrize(
    ("analyzer", "gated", "seconds", "times"),
    [
        (Duration(), False, 3, [0, 3]),
        (Embedding(), False, 1.8, [0.2, 2.8]),
        (Embedding(), True, 1.7, [0.2, 2.8]),
    ],
)
def test_one_vector_survives_a_pause_in_the_middle(analyzer, gated, seconds, times):
    samples = np.random.default_rng(0).normal(0, 0.1, 24_000).astype(np.float32)
    if gated:
        samples[4000:4800] = 0
    (take,) = Clip(AudioArray(samples, 8000), [(0, 3)]).takes(8000)
    frames = take.frames(analyzer, replace(take.audio, speech=np.array([[0.2, 1.2], [2, 2.8]])))
    np.testing.assert_allclose(frames.values, [[seconds]])
    np.testing.assert_allclose(frames.times, [times])
