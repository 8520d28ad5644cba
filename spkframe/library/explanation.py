"""Why a recording got its answer, and the picture of that: a spectrogram for each speaker."""

import io
import os
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.outputs import Output
from spkframe._utils.text import visible
from spkframe.data.arrays import Floats
from spkframe.library.results import Identification
from spkframe.numerics import frequency_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TOP_HZ, ROWS = 8000, 160
"""Of the spectrogram."""
RANGE_DB = 55
MAX_LISTED_VOICES = 3
TICKS_HZ = {250: "0.25", 1000: "1", 2000: "2", 4000: "4", 8000: "8"}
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
    system's score as their mean, with columns weighted by `weights`. Of several voices, that score
    is the mean of theirs, weighted by their seconds."""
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
        names = (Path(f"{stem}{f'.{n}' * (n > 1)}.explain.png") for n in count(1))
        return next(each for each in names if not each.exists() or self._may_replace(each))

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
    from matplotlib.figure import Figure

    from spkframe.report.plotting import COLOURS, styled

    hertz = frequency_points(np.linspace(0, 1, ROWS + 2), 0, TOP_HZ, "mel")[1:-1]
    balance, covered = _on_grid(explanation, explanation.balance, hertz)
    column = float(np.median(np.diff(explanation.times))) / explanation.seconds * balance.shape[1]
    blur = float(np.clip(0.35 * column, balance.shape[1] / 250, balance.shape[1] / 60))
    balance = _smoothed(balance, 4, blur)
    scale = np.percentile(np.abs(balance[covered > 0]), 80) or 1
    names = [_shortened(name) for name in explanation.speakers]
    pruned = bool((explanation.kept < 1).any())

    with styled():
        figure = Figure((10, 6.9), dpi=140)
        _headings(figure, explanation, pruned=pruned)
        for side, bottom in enumerate((0.575, 0.12)):
            axes = figure.add_axes((0.065, bottom, 0.915, 0.245))
            image = _coloured(explanation.spectrogram, (-1) ** side * balance / scale, SHADES[side])
            if pruned and side < len(names):
                _hatch(image, _on_grid(explanation, 1 - explanation.kept[side], hertz)[0])
            _spectrogram(axes, image, hertz, explanation.seconds)
            axes.tick_params(labelbottom=bool(side), bottom=bool(side))
            label = f"For {names[side]}" if side < len(names) else f"Against {names[0]}"
            box = {"boxstyle": "round,pad=0.35", "facecolor": COLOURS[side], "linewidth": 0}
            place: dict[str, Any] = {"transform": axes.transAxes, "va": "bottom", "bbox": box}
            axes.text(0.005, 1.055, label, color="white", weight="bold", **place)
        axes.set_xlabel("Seconds", labelpad=2)
        curve = _on_grid(explanation, explanation.balance.mean(axis=0)[None], None)[0]
        strip = figure.add_axes((0.065, 0.42, 0.915, 0.14))
        _balance_curve(strip, _smoothed(curve, 0, 1.3 * blur)[0], explanation.seconds)
        output = io.BytesIO()
        figure.savefig(output, format="png", metadata={"Recording": explanation.digest})
    return output.getvalue()


def _headings(figure: "Figure", explanation: Explanation, *, pruned: bool) -> None:
    from spkframe.report.plotting import GREY, INK

    found = explanation.identification
    if len(found.speakers) > 1:
        listed = found.speakers[:MAX_LISTED_VOICES]
        more = [f"{len(found.speakers) - len(listed)} more"] * (len(found.speakers) > len(listed))
        labels = [_shortened(voice.label, 48 // len(listed)) for voice in listed]
        verdict = ", ".join(labels + more)
        facts = [
            f"{label} ({voice.seconds:.0f} s) {voice.score:+.2f}"
            for label, voice in zip(labels, listed, strict=True)
        ]
    else:
        verdict = "an unknown voice" if found.speaker is None else _shortened(found.speaker)
        facts = [f"{_shortened(name)} {found.scores[name]:+.2f}" for name in explanation.speakers]
    threshold = "threshold" if found.calibrated else "lead needed"
    facts.append(
        "no threshold" if found.threshold is None else f"{threshold} {found.threshold:+.2f}"
    )
    facts += [note for note in found.notes if not note.startswith("cannot")]
    unit = "Log-likelihood ratio" if found.calibrated else "Score"
    title = f"{_shortened(explanation.title)}: {verdict}"
    figure.text(0.065, 0.97, title, size=15, weight="bold", va="top", color=INK)
    figure.text(0.065, 0.915, f"{unit}:  " + "   \N{MIDDLE DOT}   ".join(facts), size=10, va="top")
    note = METHODS[explanation.method] + " Hatched blocks were pruned." * pruned
    figure.text(0.065, 0.018, note, size=8.5, color=GREY)


def _shortened(name: str, length: int = 30) -> str:
    text = visible(name)
    return text if len(text) <= length else f"{text[: length - 1]}\N{HORIZONTAL ELLIPSIS}"


def _on_grid(
    explanation: Explanation, values: Floats, hertz: Floats | None
) -> tuple[Floats, Floats]:
    """`values` [band, column] at each [row, step] of the spectrogram, and 1 where there are any."""
    steps, (starts, ends) = explanation.spectrogram.shape[1], explanation.times.T
    moments = (np.arange(steps) + 0.5) / steps * explanation.seconds
    column = np.searchsorted(starts, moments, side="right") - 1
    during = (column >= 0) & (moments < ends[column])
    if hertz is None:
        inside = np.ones((1, 1))
    else:
        above, below = (
            hertz[:, None] >= explanation.bands[:, 0],
            hertz[:, None] < explanation.bands[:, 1],
        )
        wraps = explanation.bands[:, 0] > explanation.bands[:, 1]
        inside = np.where(wraps, above | below, above & below).astype(float)
    shares = inside / np.maximum(inside.sum(axis=1, keepdims=True), 1)
    return shares @ values[:, column] * during, shares.sum(axis=1, keepdims=True) * during


def _smoothed(grid: Floats, rows: float, steps: float) -> Floats:
    from scipy.ndimage import gaussian_filter

    smooth: Floats = gaussian_filter(grid, (rows, steps), mode="nearest")
    return smooth


def _coloured(spectrogram: Floats, strength: Floats, shades: tuple[str, ...]) -> Floats:
    """[row, step, 3] the spectrogram in grey, and in colour where `strength` reaches 1."""
    from matplotlib.colors import LinearSegmentedColormap

    loudness = np.clip((spectrogram - np.percentile(spectrogram, 99.8)) / RANGE_DB + 1, 0, 1) ** 1.3
    grey, colour = (
        LinearSegmentedColormap.from_list("", colours)(loudness)[..., :3]
        for colours in (GREYS, shades)
    )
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
    axes.set_yticks(np.interp([*TICKS_HZ], hertz, np.arange(ROWS) + 0.5), [*TICKS_HZ.values()])
    axes.set_ylabel("kHz", labelpad=0)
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
    axes.yaxis.set_label_coords(-0.04, 0.5)
    axes.spines[:].set_visible(False)
