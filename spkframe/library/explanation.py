"""Why a recording got its answer: the times and bands that spoke for each of two speakers."""

import os
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.files import replacing
from spkframe.data.arrays import Floats
from spkframe.data.excerpts import Span
from spkframe.data.recording import Recording
from spkframe.engine.takes import Take
from spkframe.engine.workers import Workers
from spkframe.library.contents import Contents
from spkframe.library.evidence import Columns, by_experiment, from_blocks
from spkframe.library.hearing import Band, Heard, hear
from spkframe.library.results import Identification
from spkframe.numerics import Framing, frequency_points, log_band_powers, triangular_filters

TOP_HZ = 8000
ROWS, MAX_COLUMNS = 160, 1500
"""Of the spectrogram, and of block scores."""
MAX_EXPERIMENTS, SHORTEST_EXPERIMENT = 32, 0.25
"""Columns, and the seconds in each."""
EDGES_HZ: dict[Band, list[int]] = {
    "wide": [0, 500, 1100, 2000, 3400, 5300, 8000],
    "narrow": [300, 700, 1300, 2200, 3400],
}
SOFTWARE = "spkframe explain"
"""Marks the pictures that may be overwritten."""


@dataclass(frozen=True, eq=False)
class Explanation:
    title: str
    identification: Identification
    speakers: tuple[str, ...]
    """The closest, and the runner-up if there is one."""
    method: Literal["blocks", "attribution"]
    scores: Floats
    """[speaker, band, column]. Block scores are as they reach pruning. Attributed scores have the
    deciding score as their mean, with columns weighted by `weights`."""
    kept: Floats
    """[speaker, band, column] the share that pruning left."""
    bands: Floats
    """[band, 2] Hz."""
    times: Floats
    """[column, 2] s. Pauses have no column."""
    weights: Floats
    """[column] each one's share of the speech."""
    spectrogram: Floats
    """[row, step] dB, on the mel scale up to `TOP_HZ`, in even steps over `seconds`."""
    seconds: float

    @property
    def balance(self) -> Floats:
        """[band, column] above 0 where the audio spoke for the closest speaker.

        With one speaker, that is against the threshold or else against the recording's own mean.
        """
        scores, threshold = self.scores, self.identification.threshold
        if len(scores) > 1:
            reference = scores[1]
        elif self.method == "attribution" and threshold is not None:
            reference = threshold
        else:
            reference = scores[0].mean(axis=0) @ self.weights
        balance: Floats = scores[0] - reference
        return balance

    def png(self) -> bytes:
        from spkframe.library.picture import draw

        return draw(self)

    def _repr_png_(self) -> bytes:
        return self.png()

    def save(self, path: str | os.PathLike[str]) -> None:
        check_writable(Path(path))
        with replacing(Path(path).resolve()) as partial_file:
            partial_file.write_bytes(self.png())


def check_writable(path: Path) -> None:
    if path.suffix.lower() != ".png":
        raise SpkframeError(f"{path}: the picture is a PNG. Give a name that ends in .png.")
    if not path.resolve().parent.is_dir():
        raise SpkframeError(f"{path}: there is no folder {path.parent}. Make it first.")
    if path.exists():
        with path.open("rb") as file:
            if SOFTWARE.encode() not in file.read(200):
                raise SpkframeError(
                    f"{path}: spkframe did not write this file, so it was left as it is. "
                    "Choose another name with --out."
                )


def explain(
    contents: Contents, recording: Recording, found: Identification, workers: Workers
) -> Explanation:
    names, seconds = tuple(found.scores)[:2], recording.info.seconds
    steps = min(MAX_COLUMNS, round(seconds * 200))
    spectrogram = np.full((ROWS, steps), -300, np.float32)
    parts: list[Columns] = []
    attributed = False
    for heard in hear([Span(recording)], contents.method.rate):
        _paint(spectrogram, heard.take, seconds)
        roster = contents.rosters[contents.bands(heard.band)[found.closest]]
        try:
            rows = [roster.names.index(name) for name in names if name in roster.names]
            blocks = [*from_blocks(roster.gallery, heard, rows, seconds / MAX_COLUMNS)]
        except AudioError:
            continue
        # The shipped method decides on more than its system's score.
        attributed = not blocks or bool(contents.method.calibrations)
        if attributed:
            score = partial(_scores, contents, heard, names)
            bands = np.array([*pairwise(EDGES_HZ[found.band])], float)
            width = max(SHORTEST_EXPERIMENT, seconds / MAX_EXPERIMENTS)
            blocks = [*by_experiment(score, heard, bands, width, workers)]
        parts += blocks
    if not parts:
        raise AudioError(f"{recording}: too little speech to explain.")
    scores = np.concatenate([part.values for part in parts], axis=2)
    weights = np.concatenate([part.weights for part in parts])
    weights /= weights.sum()
    if attributed:
        missing = [found.scores[name] for name in names] - scores.mean(axis=1) @ weights
        scores += missing[:, None, None]
    return Explanation(
        Path(str(recording)).name,
        found,
        names,
        "attribution" if attributed else "blocks",
        scores,
        np.concatenate([part.kept for part in parts], axis=2),
        parts[0].bands,
        np.concatenate([part.times for part in parts]),
        weights,
        spectrogram,
        seconds,
    )


def _scores(contents: Contents, heard: Heard, names: tuple[str, ...], take: Take) -> Floats:
    """[name] for a part of `heard`, on the scale of the whole."""
    everyone = list(contents.members)
    return contents.scores(take, heard.band, heard.seconds)[[everyone.index(n) for n in names]]


def _paint(spectrogram: Floats, take: Take, seconds: float) -> None:
    """Fill in the steps that the take covers."""
    audio, steps = take.audio, spectrogram.shape[1]
    framing = Framing.in_seconds(0.032, min(seconds / steps, 0.016), audio.rate)
    points = frequency_points(np.linspace(0, 1, ROWS + 2), 0, TOP_HZ, "mel")
    # The lowest rows are narrower than the spectrum's bins, so they borrow from their neighbours.
    fine = np.arange(0, TOP_HZ, 4.0)
    spread = np.maximum(0, 1 - np.abs(framing.bin_hz[:, None] - fine) / framing.bin_hz[1])
    filters = spread @ triangular_filters(points, fine)
    powers = log_band_powers(audio.samples, framing, filters / filters.sum(axis=0), "hann", 0.97)
    middles = take.offset + framing.times(len(powers)).mean(axis=1)
    step = np.minimum((middles / seconds * steps).astype(int), steps - 1)
    starts = np.flatnonzero(np.diff(step, prepend=-1))
    means = np.add.reduceat(np.exp(powers), starts) / np.diff(starts, append=len(step))[:, None]
    repeats = np.diff(step[starts], append=step[-1] + 1)
    spectrogram[:, step[0] : step[-1] + 1] = np.repeat(10 * np.log10(means.T), repeats, axis=1)
