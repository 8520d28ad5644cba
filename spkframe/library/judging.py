"""One voice against a library's speakers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.data.arrays import Floats, Ints
from spkframe.data.frames import Quality
from spkframe.engine.execution.workers import local_workers
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.enrolled import Test
from spkframe.library.contents import Contents
from spkframe.library.results import Identification, Verification, VoiceFound
from spkframe.library.screening import Band, band_of, limits, screen
from spkframe.library.thresholds import MIN_SPEAKERS, lead
from spkframe.plugin.system import alternatives, calibrator

NO_THRESHOLD = f"cannot tell: an uncalibrated system needs {MIN_SPEAKERS} speakers or --threshold"
OTHER_BAND = "cannot tell: this system does not match bandwidths"


@dataclass(frozen=True, eq=False)
class Verdict:
    contents: Contents
    scores: Floats
    """[speaker] the system's own."""
    parts: Ints
    """[speaker] which of the system's alternatives gave each."""
    quality: Quality

    @cached_property
    def names(self) -> list[str]:
        return list(self.contents.recordings)

    @cached_property
    def deciding(self) -> Floats:
        """[speaker] what is compared with a threshold."""
        return self.scores if self.contents.calibrated else lead(self.scores[:, None])[:, 0]

    def identification(self, threshold: float | None) -> Identification:
        order = np.argsort(-self.scores, kind="stable").tolist()
        row, notes = order[0], self._notes(order[0])
        if threshold is None:
            if (own := self.contents.thresholds_of(self.parts[row])) is None:
                notes.append(NO_THRESHOLD)
            elif self._bands_differ(row):
                notes.append(OTHER_BAND)
            else:
                threshold = own.identify
        closest, score, values = self.names[row], float(self.deciding[row]), self.scores.tolist()
        speaker = closest if threshold is not None and score > threshold else None
        seconds, band = round(self.quality["seconds"], 2), self.band(row)
        return Identification(
            speaker,
            score,
            threshold,
            closest,
            {self.names[index]: values[index] for index in order},
            self.contents.calibrated,
            band,
            seconds,
            tuple(notes),
            (VoiceFound(speaker, seconds, score, closest, threshold, band, tuple(notes)),),
        )

    def verification(self, name: str, threshold: float | None) -> Verification:
        row = self.names.index(name)
        score, notes = float(self.deciding[row]), self._notes(row)
        if threshold is None:
            if (own := self.contents.thresholds_of(self.parts[row])) is None:
                raise SpkframeError(
                    "There is no threshold to verify with. The library's system is not calibrated, "
                    "so one can only come from enrolled speakers who play strangers, and that "
                    f"takes at least {MIN_SPEAKERS}. Enrol more, or give --threshold."
                )
            threshold = own.verify
            notes += [OTHER_BAND] * self._bands_differ(row)
        return Verification(
            name,
            score > threshold and OTHER_BAND not in notes,
            score if self.contents.calibrated else None,
            score,
            threshold,
            self.band(row),
            round(self.quality["seconds"], 2),
            tuple(notes),
        )

    def band(self, row: int) -> Band:
        """On which this speaker was compared."""
        if self.contents.matches_bands:
            return "narrow" if self.parts[row] else "wide"
        if band_of(self.quality) == "narrow":
            return "narrow"
        return self.contents.band_of(self.names[row])

    def _bands_differ(self, row: int) -> bool:
        """Sharing a band with a speaker, or not, would then pass for sharing a voice."""
        contents = self.contents
        if contents.band == "narrow" or contents.matches_bands:
            return False
        if band_of(self.quality) == "wide":
            return contents.band_of(self.names[row]) == "narrow"
        return "wide" in map(contents.band_of, self.names)

    def _notes(self, row: int) -> list[str]:
        system = self.contents.system
        step = calibrator(system if system.normalizers else alternatives(system)[self.parts[row]])
        doubts = step.doubts(len(self.names), self.quality) if step else []
        band = self.band(row) if self.contents.band == "wide" else "wide"
        return list(dict.fromkeys([*limits(self.quality, band), *doubts]))


def judge(contents: Contents, clip: Clip) -> Verdict:
    """Raises `AudioError` if the clip holds no speech, or the system cannot score it."""
    quality = screen(contents.system, clip)
    try:
        with local_workers(1):  # So that the last digits do not depend on the number of cores.
            scores, parts = scores_of(contents, [contents.enrolled.test(clip.frames)])
    except AudioError as error:
        raise clip.blamed(error) from None
    return Verdict(contents, scores[:, 0], parts[:, 0], quality)


def scores_of(contents: Contents, tests: Sequence[Test]) -> tuple[Floats, Ints]:
    """[speaker, test] the scores, and the alternative that gave each. No test may fail."""
    scored = contents.enrolled.scores(tests)
    values = scored.scores.values
    if np.isnan(values).any():
        raise AudioError(next(iter(scored.failures.values()), "it could not be scored"))
    return values, np.zeros(values.shape, int) if scored.part is None else scored.part
