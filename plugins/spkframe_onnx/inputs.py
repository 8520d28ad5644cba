"""What a network takes and gives, from its file and from the user's description of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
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
        self.file = file
        self._described = described
        self._metadata = session.get_modelmeta().custom_metadata_map
        inputs = sorted(session.get_inputs(), key=lambda tensor: -len(tensor.shape))
        outputs = [tensor.name for tensor in session.get_outputs()]
        takes = " and ".join(f"{tensor.name!r} {tensor.shape}" for tensor in inputs)
        self._summary = f"It takes {takes}, and gives {outputs}."
        if not 1 <= len(inputs) <= 2:
            raise self._error("onnx feeds a network only speech, and perhaps its length.")
        self._speech = inputs[0]
        self._lengths = inputs[1] if len(inputs) == 2 else None

        toolkit_outputs = [name for name in outputs if name in _TOOLKIT_BY_OUTPUT]
        self.output: str = described.get("output", (toolkit_outputs or outputs)[0])
        self._toolkit = self._metadata.get("framework") or _TOOLKIT_BY_OUTPUT.get(self.output, "")
        is_evident = len(outputs) == 1 or toolkit_outputs or self._toolkit in _TOOLKITS
        if self.output not in outputs or not (is_evident or "output" in described):
            raise self._error("set onnx.output to the output that is the embedding.")
        self._check_lengths()

        self.waveform = described.get("input") == "waveform"
        sizes = [size if isinstance(size, int) else None for size in self._speech.shape]
        self._axes = self._waveform_axes(sizes) if self.waveform else self._filterbank_axes(sizes)
        """That of time, and then any of the filters. Every other axis gets the length 1."""
        self.length = sizes[self._axes[0]]
        """How many samples or frames it takes, if that is fixed."""
        self.filters = 0 if self.waveform else self._filter_count(sizes[self._axes[1]])
        self.plain = len(inputs) == len(outputs) == 1 and self._axes == [1, 2]
        """Whether it takes only [batch, frame, filter], and gives only the embedding."""

    def _check_lengths(self) -> None:
        if self._lengths is None:
            if "lengths" in self._described:
                raise self._error("it has no input for a length. Leave out onnx.lengths.")
        elif "int" in self._lengths.type:
            self._agree("lengths", "count", "whole-number input")
        elif "lengths" not in self._described:
            raise self._error(
                f'set onnx.lengths = "count" if {self._lengths.name!r} is the number of samples or '
                'frames, or "relative" if it is 1 for a whole recording.'
            )

    def _waveform_axes(self, sizes: list[int | None]) -> list[int]:
        """`sizes` has None for an axis of any length. Time is the last whose size is not 1."""
        axes = [axis for axis, size in enumerate(sizes) if size != 1]
        if axes and not any(sizes[axis] for axis in axes[:-1]):
            # A fixed axis after a free one, other than the batch, holds filters.
            holds_filters = sizes[axes[-1]] and any(axis > 0 for axis in axes[:-1])
            if not holds_filters:
                return axes[-1:]
        raise self._wrong_input("waveform", "filterbank")

    def _filterbank_axes(self, sizes: list[int | None]) -> list[int]:
        """Time and the filters are the last two axes whose size is not 1, in either order."""
        axes = [axis for axis, size in enumerate(sizes) if size != 1]
        is_batch_of_samples = len(sizes) == 2 and not any(sizes)
        if len(axes) < 2 or is_batch_of_samples or any(sizes[axis] for axis in axes[:-2]):
            raise self._wrong_input("filterbank", "waveform")
        first, last = axes[-2:]
        layout = self._described.get("layout")
        if bool(sizes[first]) != bool(sizes[last]):  # The one that is fixed holds the filters.
            layout = self._agree("layout", "filters_first" if sizes[first] else "frames_first")
        return [last, first] if layout == "filters_first" else [first, last]

    def _filter_count(self, fixed: int | None) -> int:
        return int(self._agree("filters", fixed) if fixed else self._described.get("filters", 80))

    def features(self, known: Features | None) -> Features:
        """By the file where it says, else by the description, else by what its toolkit does."""
        stated = vars(known) if known else dict(self._stated())
        for name, value in stated.items():
            self._agree(name, value, "own weights" if known else "metadata")
        settled: dict[str, Any] = {"input": "filterbank", "rate": 16_000, "filters": self.filters}
        # An output's name is weak evidence, which a user who says what the input is does not need.
        if not self.waveform and ("framework" in self._metadata or "input" not in self._described):
            settled |= _TOOLKITS.get(self._toolkit, {})
        settled |= {**self._described, **stated}
        missing = [f"onnx.{name} ({_CHOICES[name]})" for name in _CHOICES if name not in settled]
        if missing and not self.waveform:
            raise self._error(
                f"it does not say what it was trained on. For a Kaldi filterbank, set "
                f'{", ".join(missing)}. For samples, set onnx.input = "waveform".'
            )
        names = [field.name for field in fields(Features) if field.name in settled]
        return Features(**{name: settled[name] for name in names})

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
        framework = metadata.get("framework")
        normalization = metadata.get("feature_normalize_type")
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

    def _wrong_input(self, given: Input, other: Input) -> SpkframeError:
        return self._error(
            f'its input is no {given}. If it is a {other}, set onnx.input = "{other}".'
        )

    def _error(self, cause: str) -> SpkframeError:
        return SpkframeError(f"{self.file}: {cause} {self._summary}")


def _typed(values: Any, node: Any) -> Any:
    name = node.type.removeprefix("tensor(").removesuffix(")")
    return np.asarray(values, np.float32 if name == "float" else name, order="C")
