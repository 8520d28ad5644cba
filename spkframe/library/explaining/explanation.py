"""Why a recording got its answer, and the picture of that: a spectrogram for each speaker."""

import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.outputs import Output
from spkframe._utils.text import shortened
from spkframe.data.arrays import Floats
from spkframe.library.results import Identification
from spkframe.numerics import frequency_points
from spkframe.voices.judging import NO_THRESHOLD, OTHER_BAND

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TOP_HZ, ROWS = 8000, 160
"""Of the spectrogram."""
RANGE_DB = 55
"""Anything quieter than the loudest sound by more than this is white."""
MAX_LISTED_VOICES = 3
TICKS_HZ = (250, 1000, 2000, 4000, 8000)
SHADES = (("#a9dcff", "#1690e0", "#00305e"), ("#ffd3a1", "#f07316", "#701d00"))
"""For each speaker, from quiet to loud."""
GREYS = ("#ffffff", "#d9dde2", "#7f8893")
PRUNED = (0.16, 0.19, 0.24)
METHODS = {
    "blocks": "Colour is the difference between the block scores from which the decision was made.",
    "attribution": "Colour is what the score loses when a moment is left out or a band is blurred.",
}


@dataclass(frozen=True, eq=False)
class Explanation:
    title: str
    identification: Identification
    """What `identify` answers."""
    speakers: tuple[str, ...]
    """The one or two that are compared: those who were named, or else the closest."""
    method: Literal["blocks", "attribution"]
    scores: Floats
    """[speaker, band, column]. Block scores are as they reach pruning. Attributed scores have the
    system's score as their mean, with columns weighted by `weights` and `kept`. Of several
    voices, that score is the mean of theirs, weighted by their seconds."""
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
    digest: str
    """Of the recording. The picture holds it, so that only the same recording's replaces it."""

    @property
    def balance(self) -> Floats:
        """[band, column] above 0 where the audio favours the first of `speakers`.

        With one speaker, that is against the threshold or else against the recording's own mean.
        """
        scores = self.scores
        threshold = self.identification.threshold
        if len(scores) > 1:
            reference = scores[1]
        elif self.method == "attribution" and threshold is not None:
            reference = threshold
        else:
            reference = scores[0].mean(axis=0) @ self.weights
        balance: Floats = scores[0] - reference
        return balance

    def png(self) -> bytes:
        return _draw(self)

    def _repr_png_(self) -> bytes:
        return self.png()

    def save(self, path: str | os.PathLike[str] | None = None) -> Path:
        """By default as NAME.explain.png here, with a number if that is another recording's."""
        file = self._free_name() if path is None else Path(path)
        picture_output(file).write(self.png())
        return file

    def _free_name(self) -> Path:
        stem = Path(self.title).stem
        picture = Path(f"{stem}.explain.png")
        number = 1
        while picture.exists() and not self._may_replace(picture):
            number += 1
            picture = Path(f"{stem}.{number}.explain.png")
        return picture

    def _may_replace(self, picture: Path) -> bool:
        try:
            picture_output(picture)
        except SpkframeError:
            return False
        with picture.open("rb") as file:
            return self.digest.encode() in file.read(400)


def picture_output(path: Path) -> Output:
    """Raises `SpkframeError` if a picture may not be written there."""
    if path.suffix.lower() != ".png":
        raise SpkframeError(f"{path}: the picture is a PNG. Give a name that ends in .png.")
    output = Output(path, "an explanation")
    output.check()
    return output


def _draw(explanation: Explanation) -> bytes:
    """A PNG of two spectrograms, with the balance over time between them."""
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    from spkframe.report.plotting import COLOURS, GREY, styled, wrapped

    hertz = frequency_points(np.linspace(0, 1, ROWS + 2), 0, TOP_HZ, "mel")[1:-1]
    balance = _on_grid(explanation, explanation.balance, hertz)
    covered = _on_grid(explanation, np.ones_like(explanation.balance), hertz) > 0
    steps = balance.shape[1]
    column_steps = float(np.median(np.diff(explanation.times))) / explanation.seconds * steps
    blur = float(np.clip(0.35 * column_steps, steps / 250, steps / 60))
    balance = _smoothed(balance, 4, blur)
    strength = balance / (np.percentile(np.abs(balance[covered]), 80) or 1)
    images = [
        _coloured(explanation.spectrogram, strength, SHADES[0]),
        _coloured(explanation.spectrogram, -strength, SHADES[1]),
    ]
    footnote = METHODS[explanation.method]
    if (explanation.kept < 1).any():
        footnote += " Hatched blocks were pruned."
        for image, kept in zip(images, explanation.kept, strict=False):
            _hatch(image, _on_grid(explanation, 1 - kept, hertz))
    curve = _over_time(explanation, explanation.balance.mean(axis=0))
    labels = [f"For {shortened(name)}" for name in explanation.speakers]
    if len(labels) == 1:
        labels.append(f"Against {shortened(explanation.speakers[0])}")
    title, subtitle = _headings(explanation)

    with styled():
        figure = Figure((10, 6.9), dpi=140)
        figure.suptitle(wrapped(title, 72), x=0.015, ha="left", size=15, weight="bold")
        figure.supxlabel(footnote, x=0.015, ha="left", size=8.5, color=GREY)
        body = figure.add_subfigure(figure.add_gridspec()[0])
        body.suptitle(wrapped(subtitle, 125), x=0.015, ha="left", size=10)
        top, middle, bottom = body.subplots(3, height_ratios=(7, 4, 7))
        for side, axes in enumerate((top, bottom)):
            _spectrogram(axes, images[side], hertz, explanation.seconds)
            box = {"boxstyle": "round,pad=0.35", "facecolor": COLOURS[side], "linewidth": 0}
            axes.set_title(labels[side], x=0.005, pad=9, color="white", bbox=box)
        top.set_xticks([])
        bottom.set_xlabel("Seconds")
        _balance_curve(middle, _smoothed(curve[None], 0, 1.3 * blur)[0], explanation.seconds)
        body.align_ylabels()
        # As the figure's own engine, it would have everything drawn twice.
        ConstrainedLayoutEngine(h_pad=0.07, w_pad=0.15, hspace=0).execute(figure)
        output = io.BytesIO()
        metadata = {"Recording": explanation.digest}
        figure.savefig(output, format="png", metadata=metadata, pil_kwargs={"compress_level": 4})
    return output.getvalue()


def _headings(explanation: Explanation) -> tuple[str, str]:
    """The title, which gives the answer, and the line of scores under it."""
    answer = explanation.identification
    if len(answer.speakers) > 1:
        listed = answer.speakers[:MAX_LISTED_VOICES]
        labels = [shortened(voice.label, 48 // len(listed)) for voice in listed]
        facts = [
            f"{label} ({voice.seconds:.0f} s) {voice.score:+.2f}"
            for label, voice in zip(labels, listed, strict=True)
        ]
        verdict = ", ".join(labels)
        if unlisted := len(answer.speakers) - len(listed):
            verdict += f", {unlisted} more"
    else:
        verdict = "an unknown voice" if answer.speaker is None else shortened(answer.speaker)
        facts = [f"{shortened(name)} {answer.scores[name]:+.2f}" for name in explanation.speakers]
    if answer.threshold is None:
        facts.append("no threshold")
    elif answer.calibrated:
        facts.append(f"threshold {answer.threshold:+.2f}")
    else:
        facts.append(f"lead needed {answer.threshold:+.2f}")
    # A note about one of several voices, such as its part, would seem to be about them all.
    notes = [note for note in answer.notes if all(note in voice.notes for voice in answer.speakers)]
    facts += [note for note in notes if note not in (str(NO_THRESHOLD), str(OTHER_BAND))]
    unit = "Log-likelihood ratio" if answer.calibrated else "Score"
    subtitle = f"{unit}:  " + "   \N{MIDDLE DOT}   ".join(facts)
    return f"{shortened(explanation.title)}: {verdict}", subtitle


def _over_time(explanation: Explanation, values: Floats) -> Floats:
    """`values` [..., column] at each step of the spectrogram, and 0 in pauses."""
    steps = explanation.spectrogram.shape[1]
    starts, ends = explanation.times.T
    moments = (np.arange(steps) + 0.5) / steps * explanation.seconds
    column = np.searchsorted(starts, moments, side="right") - 1
    is_speech = (column >= 0) & (moments < ends[column])
    return np.where(is_speech, values[..., column], 0)


def _on_grid(explanation: Explanation, values: Floats, hertz: Floats) -> Floats:
    """`values` [band, column] at each [row, step] of the spectrogram, and 0 where there are none.

    A row, whose frequency `hertz` gives, gets the mean of the bands that hold it.
    """
    lows, highs = explanation.bands.T
    above = hertz[:, None] >= lows
    below = hertz[:, None] < highs
    # A band that starts above its end wraps round, from the top channels to the bottom ones.
    inside = np.where(lows > highs, above | below, above & below)
    shares: Floats = inside / np.maximum(inside.sum(axis=1, keepdims=True), 1)
    return shares @ _over_time(explanation, values)


def _smoothed(grid: Floats, rows: float, steps: float) -> Floats:
    from scipy.ndimage import gaussian_filter

    smooth: Floats = gaussian_filter(grid, (rows, steps), mode="nearest")
    return smooth


def _coloured(spectrogram: Floats, strength: Floats, shades: tuple[str, ...]) -> Floats:
    """[row, step, 3] the spectrogram in grey, and in colour where `strength` reaches 1."""
    from matplotlib.colors import LinearSegmentedColormap

    loudness = np.clip((spectrogram - np.percentile(spectrogram, 99.8)) / RANGE_DB + 1, 0, 1) ** 1.3
    grey = LinearSegmentedColormap.from_list("", GREYS)(loudness)[..., :3]
    colour = LinearSegmentedColormap.from_list("", shades)(loudness)[..., :3]
    share = np.clip(strength, 0, 1) ** 0.8 * np.clip(0.35 + 3 * loudness, 0, 1)
    image: Floats = grey + share[..., None] * (colour - grey)
    return image


def _hatch(image: Floats, pruned: Floats) -> None:
    """Fade what was pruned, and draw stripes over it."""
    rows, steps = np.indices(pruned.shape)
    stripes = (rows / pruned.shape[0] * 30 + steps / pruned.shape[1] * 162) % 1 < 0.3
    mostly = _smoothed(pruned, 1, pruned.shape[1] / 500) > 0.5
    image[mostly] += 0.6 * (1 - image[mostly])
    image[mostly & stripes] += 0.35 * (PRUNED - image[mostly & stripes])


def _spectrogram(axes: "Axes", image: Floats, hertz: Floats, seconds: float) -> None:
    axes.imshow(image, origin="lower", aspect="auto", extent=(0, seconds, 0, ROWS))
    rows = np.interp(TICKS_HZ, hertz, np.arange(ROWS) + 0.5)
    axes.set_yticks(rows, [f"{tick / 1000:g}" for tick in TICKS_HZ])
    axes.set_ylabel("kHz")
    axes.grid(visible=False)
    axes.spines[:].set(visible=True, color="#cbd2d9")


def _balance_curve(axes: "Axes", curve: Floats, seconds: float) -> None:
    """The balance over time, drawn towards the panel of the speaker whom it favours."""
    from spkframe.report.plotting import COLOURS, GREY

    moments = (np.arange(len(curve)) + 0.5) / len(curve) * seconds
    for side, part in enumerate((np.maximum(curve, 0), np.minimum(curve, 0))):
        axes.fill_between(moments, part, color=COLOURS[side], alpha=0.85, linewidth=0)
    axes.axhline(0, color=GREY, linewidth=0.6)
    reach = 1.05 * (np.abs(curve).max() or 1)
    axes.set(xlim=(0, seconds), ylim=(-reach, reach), xticks=[], yticks=[], ylabel="Balance")
    axes.spines[:].set_visible(False)
