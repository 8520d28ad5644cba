"""Whether a clip holds speech, how good that is, and what to tell the user of it."""

from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe.data.frames import Quality, pooled_quality
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.takes import Take
from spkframe.plugin.registry import registry
from spkframe.plugin.steps import SpeechDetector
from spkframe.plugin.system import Pipeline, System

Band: TypeAlias = Literal["wide", "narrow"]
"""Narrow is the telephone's."""

WIDE_HZ = 6000
LITTLE_SECONDS = 1.5
NOISY_DB = 15
CLIPPED_SHARE = 0.01


def own_detector(system: System) -> SpeechDetector | None:
    return next((step for step in system.steps if isinstance(step, SpeechDetector)), None)


def detected(system: System, clip: Clip, rate: int = Pipeline.sample_rate) -> list[Take]:
    """The takes that hold speech, with that marked. Raises `AudioError` if there are none."""
    detectors = registry().subclasses(SpeechDetector).values()
    detector = own_detector(system) or max(detectors, key=lambda cls: cls.priority)()
    takes, cause = [], None
    for take in clip.takes(rate):
        try:
            takes.append(replace(take, audio=detector.apply(take.audio, np.random.default_rng(0))))
        except AudioError as error:
            cause = error
    if not takes:
        raise clip.blamed(cause)
    return takes


def screen(system: System, clip: Clip) -> Quality:
    """Raises `AudioError` if the clip holds no speech."""
    quality = pooled_quality([take.audio.quality for take in detected(system, clip)])
    return {name: float(value) for name, value in quality.items()}


def band_of(quality: Quality) -> Band:
    return "wide" if quality["bandwidth"] >= WIDE_HZ else "narrow"


def limits(quality: Quality, band: Band) -> list[str]:
    """What weakens an answer about speech of this quality, compared on this band."""
    found = {
        "little speech": quality["seconds"] < LITTLE_SECONDS,
        "narrow band": band == "narrow",
        "noise": quality["snr"] < NOISY_DB,
        "clipping": quality["clipping"] > CLIPPED_SHARE,
    }
    return [name for name, present in found.items() if present]
