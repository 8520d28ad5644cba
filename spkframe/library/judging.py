"""One recording against a library, a few minutes at a time."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe.data.excerpts import Span
from spkframe.data.recording import Recording
from spkframe.library.contents import Contents
from spkframe.library.decision import Thresholds
from spkframe.library.hearing import Band, hear
from spkframe.library.results import Identification, Verification


@dataclass(frozen=True, eq=False)
class Verdict:
    scores: Mapping[str, float]
    """Best first."""
    bands: Mapping[str, Band]
    thresholds: Thresholds | None
    calibrated: bool
    seconds: float

    def identification(self, threshold: float | None) -> Identification:
        if threshold is None and self.thresholds is not None:
            threshold = self.thresholds.identify
        closest, score = next(iter(self.scores.items()))
        speaker = closest if threshold is None or score > threshold else None
        band, seconds = self.bands[closest], self.seconds
        return Identification(
            speaker, score, threshold, closest, self.scores, self.calibrated, band, seconds
        )

    def verification(self, name: str, threshold: float) -> Verification:
        score, band = self.scores[name], self.bands[name]
        llr = score if self.calibrated else None
        return Verification(name, score > threshold, llr, score, threshold, band, self.seconds)


def judge(contents: Contents, recording: Recording) -> Verdict:
    """A long recording's score is the mean of its takes' scores, weighted by their speech."""
    scores, seconds, bands, cause = [], [], [], None
    for heard in hear([Span(recording)], contents.method.rate):
        try:
            scores.append(contents.scores(heard.take, heard.band, heard.seconds))
        except AudioError as error:
            cause = error
            continue
        seconds.append(heard.seconds)
        bands.append(heard.band)
    if not scores:
        raise AudioError(f"{recording}: {cause}")
    means = np.average(scores, axis=0, weights=seconds).tolist()
    limits = [astuple(each) for each in map(contents.thresholds, bands) if each is not None]
    known = len(limits) == len(bands)
    return Verdict(
        dict(sorted(zip(contents.members, means, strict=True), key=lambda pair: -pair[1])),
        contents.bands(bands[int(np.argmax(seconds))]),
        Thresholds(*np.average(limits, axis=0, weights=seconds).tolist()) if known else None,
        contents.method.calibrated,
        round(sum(seconds), 2),
    )
