"""Resemblyzer's pretrained voice encoder as a spkframe frontend."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from spkframe.plugin import Analyzer, Audio, Channels, Frames, hookimpl, option

RATE = 16_000
CHANNELS = Channels.spanning("embedding", 256, 0, RATE / 2)


@cache
def encoder() -> Any:
    # Every spkframe command imports every plugin, so PyTorch waits until it is needed.
    import torch
    from resemblyzer import VoiceEncoder

    torch.set_num_threads(1)  # spkframe already runs a thread on each core.
    return VoiceEncoder("cpu", verbose=False)


@dataclass(frozen=True)
class Resemblyzer(Analyzer):
    """One 256-dimensional embedding for each stretch of audio, from Resemblyzer's encoder."""

    name = "resemblyzer"
    gives = "embedding"

    min_seconds: float = option(0.2, "Shorter audio gives no embedding", minimum=0.1)

    def apply(self, audio: Audio) -> Frames:
        from resemblyzer import preprocess_wav

        if audio.seconds < self.min_seconds or not audio.samples.any():
            return Frames(np.empty((0, 256), np.float32), CHANNELS, np.empty((0, 2)), np.empty(0))
        speech = preprocess_wav(audio.samples.copy(), None if audio.rate == RATE else audio.rate)
        embedding = encoder().embed_utterance(speech if len(speech) else audio.samples)
        energy = 10 * np.log10(np.mean(audio.samples**2, keepdims=True))
        return Frames(embedding[None], CHANNELS, np.array([[0.0, audio.seconds]]), energy)


@hookimpl
def register_frontends() -> list[type[Analyzer]]:
    return [Resemblyzer]
