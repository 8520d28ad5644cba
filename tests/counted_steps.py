"""Built-in steps that count their work. The fixture `work` registers them under the usual names."""

from collections import Counter
from dataclasses import dataclass

from spkframe_frontend import Mfcc
from spkframe_gaussian import Gmm, Likelihood

WORK = Counter()


@dataclass(frozen=True)
class CountedMfcc(Mfcc):
    def apply(self, audio):
        if audio.seconds > 0.9:  # Shorter audio is the noise with which a recipe is checked.
            WORK["features"] += 1
        return super().apply(audio)


@dataclass(frozen=True)
class CountedGmm(Gmm):
    def enroll(self, frames, rng):
        WORK["models"] += 1
        return super().enroll(frames, rng)


@dataclass(frozen=True)
class CountedLikelihood(Likelihood):
    def against(self, model, speakers):
        compare = super().against(model, speakers)

        def counted(tests):
            WORK["tests"] += len(tests)
            return compare(tests)

        return counted
