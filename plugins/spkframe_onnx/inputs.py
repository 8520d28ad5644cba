"""What a network takes and gives, from its file and from the user's description of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from spkframe.plugin import Floats, SpkframeError
from spkframe_onnx.features import FULL_SCALE, KaldiWindow

Input: TypeAlias = Literal["filterbank", "waveform"]
Layout: TypeAlias = Literal["frames_first", "filters_first"]
Lengths: TypeAlias = Literal["count", "relative"]
Description: TypeAlias = Mapping[str, Any]
"""Values of the `onnx` options that `DESCRIBING` names."""

FILTERBANK_ONLY = ("filters", "window", "remove_mean", "layout")
DESCRIBING = ("input", "rate", "scale", *FILTERBANK_ONLY, "lengths", "output")

_TOOLKITS: dict[str, Description] = {
    "wespeaker": {"window": "hamming", "scale": FULL_SCALE, "remove_mean": True},
    "3d-speaker": {"window": "povey", "scale": 1, "remove_mean": True},
}
_TOOLKIT_BY_OUTPUT = {"embs": "wespeaker", "embedding": "3d-speaker"}
"""The toolkits' own exports have no metadata, but each names its output in its own way."""
_CHOICES = {
    "window": '"hamming", "povey", "hanning" or "rectangular"',
    "scale": "1 or 32768",
    "remove_mean": "true or false",
}


@dataclass(frozen=True)
class Features:
    """What a network was trained on. The fields are as the options of `onnx`."""

    input: Input
    rate: int
    scale: float = 1
    filters: int = 0
    window: KaldiWindow | None = None
    remove_mean: bool = False


class Signature:
    """A graph's inputs and output. It refuses a description that their shapes contradict."""

    def __init__(self, file: Path, session: Any, described: Description) -> None:
        self.file, self._described = file, described
        self._metadata = session.get_modelmeta().custom_metadata_map
        inputs = sorted(session.get_inputs(), key=lambda each: -len(each.shape))
        outputs = [each.name for each in session.get_outputs()]
        takes = " and ".join(f"{each.name!r} {each.shape}" for each in inputs)
        self._summary = f"It takes {takes}, and gives {outputs}."
        if not 1 <= len(inputs) <= 2:
            raise self._error("onnx feeds a network only speech, and perhaps its length.")
        self._speech, self._lengths = inputs[0], inputs[1] if inputs[1:] else None

        named = [name for name in outputs if name in _TOOLKIT_BY_OUTPUT]
        self.output: str = described.get("output", (named or outputs)[0])
        self._toolkit = self._metadata.get("framework") or _TOOLKIT_BY_OUTPUT.get(self.output, "")
        unsure = len(outputs) > 1 and not (named or self._toolkit in _TOOLKITS)
        if self.output not in outputs or (unsure and "output" not in described):
            raise self._error("set onnx.output to the output that is the embedding.")

        if self._lengths is None and "lengths" in described:
            raise self._error("it has no input for a length. Leave out onnx.lengths.")
        if self._lengths and "int" in self._lengths.type:
            self._agree("lengths", "count", "whole-number input")
        elif self._lengths and "lengths" not in described:
            raise self._error(
                f'set onnx.lengths = "count" if {self._lengths.name!r} is the number of samples or '
                'frames, or "relative" if it is 1 for a whole recording.'
            )
        self.waveform = described.get("input") == "waveform"
        self._read_axes()
        self.plain = (len(inputs), len(outputs), self._axes) == (1, 1, [1, 2])
        """Whether it takes only [batch, frame, filter], and gives only the embedding."""

    def _read_axes(self) -> None:
        """Finds the axes of time and of the filters. Every other gets the length 1."""
        sizes = [size if isinstance(size, int) else None for size in self._speech.shape]
        wide, count = [i for i, size in enumerate(sizes) if size != 1], 1 if self.waveform else 2
        self._axes, others = wide[-count:], wide[:-count]
        fits = len(self._axes) == count and not any(sizes[axis] for axis in others)
        if self.waveform:
            # A fixed axis after a free one, other than the batch, holds filters.
            fits = fits and not (sizes[wide[-1]] and any(others))
        elif fits:
            first, last = (sizes[axis] for axis in self._axes)
            fits = len(sizes) > 2 or bool(first or last)
            layout = self._described.get("layout")
            if bool(first) != bool(last):
                layout = self._agree("layout", "filters_first" if first else "frames_first")
            if layout == "filters_first":
                self._axes.reverse()
        if not fits:
            given, other = ("filterbank", "waveform")[:: -1 if self.waveform else 1]
            raise self._error(
                f'its input is no {given}. If it is a {other}, set onnx.input = "{other}".'
            )
        self.length = sizes[self._axes[0]]
        """How many samples or frames it takes, if that is fixed."""
        self.filters = 0
        if not self.waveform:
            fixed = sizes[self._axes[1]]
            self.filters = (
                self._agree("filters", fixed) if fixed else self._described.get("filters", 80)
            )

    def features(self, known: Features | None) -> Features:
        """By the file where it says, else by the description, else by what its toolkit does."""
        stated = vars(known) if known else dict(self._stated())
        for name, value in stated.items():
            self._agree(name, value, "own weights" if known else "metadata")
        settled = {"input": "filterbank", "rate": 16_000, "filters": self.filters}
        # An output's name is weak evidence, which a user who says what the input is does not need.
        if not self.waveform and ("framework" in self._metadata or "input" not in self._described):
            settled |= _TOOLKITS.get(self._toolkit, {})
        settled |= {**self._described, **stated}
        missing = [f"onnx.{k} ({choice})" for k, choice in _CHOICES.items() if k not in settled]
        if missing and not self.waveform:
            raise self._error(
                f"it does not say what it was trained on. For a Kaldi filterbank, set "
                f'{", ".join(missing)}. For samples, set onnx.input = "waveform".'
            )
        values: dict[str, Any] = {k: v for k, v in settled.items() if k in Features.__annotations__}
        return Features(**values)

    def _stated(self) -> Iterator[tuple[str, Any]]:
        """What sherpa-onnx's metadata say."""
        metadata = {key: value for key, value in self._metadata.items() if value}
        if rate := metadata.get("sample_rate"):
            if not rate.isdecimal() or int(rate) < 4000:
                raise self._error(f"onnx cannot give the sample rate {rate!r} of its metadata.")
            yield "rate", int(rate)
        if unit := metadata.get("normalize_samples"):
            yield "scale", FULL_SCALE if unit == "0" else 1
        if self.waveform:
            return
        framework, normalization = metadata.get("framework"), metadata.get("feature_normalize_type")
        if framework in _TOOLKITS:
            yield "window", _TOOLKITS[framework]["window"]
        if framework == "nemo" or normalization not in (None, "global-mean"):
            raise self._error(
                f"its metadata ask for {normalization or framework!r} features, which onnx cannot "
                'give. Export it with its features inside, and set onnx.input = "waveform".'
            )
        if normalization:
            yield "remove_mean", True

    def feed(self, values: Floats) -> dict[str, Any]:
        """The graph's inputs, for [sample] or [frame, filter]."""
        others = [axis for axis in range(len(self._speech.shape)) if axis not in self._axes]
        ordered = values if self._axes == sorted(self._axes) else values.T
        feed = {self._speech.name: _typed(np.expand_dims(ordered, others), self._speech)}
        if self._lengths:
            length = 1 if self._described.get("lengths") == "relative" else len(values)
            lengths = np.full([1] * len(self._lengths.shape), length)
            feed[self._lengths.name] = _typed(lengths, self._lengths)
        return feed

    def _agree(self, name: str, value: Any, source: str = "input's shape") -> Any:
        if (given := self._described.get(name, value)) != value:
            raise self._error(
                f"onnx.{name} is {given!r}, but by its {source} it must be {value!r}. Correct "
                "the option, or leave it out."
            )
        return value

    def _error(self, cause: str) -> SpkframeError:
        return SpkframeError(f"{self.file}: {cause} {self._summary}")


def _typed(values: Any, node: Any) -> Any:
    name = node.type.removeprefix("tensor(").removesuffix(")")
    return np.asarray(values, np.float32 if name == "float" else name, order="C")
