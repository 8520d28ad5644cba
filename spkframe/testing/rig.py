"""A step inside a fitted system, and the assertions that the checks of each kind share."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from spkframe._utils.hdf5 import Document
from spkframe.data.arrays import Arrays
from spkframe.data.frames import Frames
from spkframe.engine.execution.store import ENTRY
from spkframe.engine.pipeline.driver import Driver
from spkframe.engine.pipeline.speech import ShardedSpeech, ShardedSplit
from spkframe.plugin.system import Pipeline

T = TypeVar("T")

_WORDS = {np.number: "float", np.integer: "int"}


class ConformanceError(AssertionError):
    """Names the step, the rule that it broke, and how."""


@dataclass(frozen=True, eq=False)
class Rig:
    driver: Driver
    split: ShardedSplit
    system: Pipeline
    """Fitted."""
    index: int
    """Of the step being checked, in `system.steps`."""

    def frames(self, speech: ShardedSpeech) -> list[Frames]:
        """As they reach the step or, for a later step, the model. They are read-only."""
        steps = min(self.index, len(self.system.frontend))
        extract = self.driver.view(self.system, speech, steps).extractor(self.driver.store)
        batches = [extract(shard) for shard in speech.shards]
        return [
            locked(frames) for batch in batches for frames in batch.frames if frames is not None
        ]


@contextmanager
def rule(text: str) -> Iterator[None]:
    """Reports any error within as a breach of the rule that `text` states."""
    try:
        yield
    except ConformanceError:
        raise
    except Exception as error:
        kind = "" if isinstance(error, AssertionError) else f"{type(error).__name__}: "
        raise ConformanceError(f"{text}: {kind}{error}") from error


def require(condition: object, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)


def require_array(
    name: str, array: object, axes: Mapping[str, int], dtype: Any = np.number
) -> None:
    """`axes` gives each axis's name and length, in order."""
    shape = tuple(axes.values())
    wanted = f"[{', '.join(axes)}] {_WORDS.get(dtype, dtype.__name__)}, here of the shape {shape}"
    if not isinstance(array, np.ndarray):
        raise AssertionError(f"{name} must be a numpy array {wanted}, not {type(array).__name__}")
    require(
        array.shape == shape and np.issubdtype(array.dtype, dtype),
        f"{name} must be {wanted}, but is {array.dtype} of the shape {array.shape}",
    )
    require(np.isfinite(array).all(), f"{name} holds NaN or infinity")


def require_type(name: str, value: object, wanted: type) -> None:
    problem = f"{name} must give {wanted.__name__}, not {type(value).__name__}"
    require(isinstance(value, wanted), problem)


def require_times(times: Any, axis: str, count: int) -> None:
    require_array("times (in seconds)", times, {axis: count, "start and end": 2})


def require_close(first: NDArray[Any], second: NDArray[Any]) -> None:
    """Up to float32 rounding."""
    scale = max(float(np.abs(second).max(initial=0)), 1.0)
    np.testing.assert_allclose(first, second, rtol=0, atol=2e-4 * scale)


def require_equal(first: Arrays, second: Arrays) -> None:
    require(first.keys() == second.keys(), "the arrays' names differ")
    for name in first:
        require(np.array_equal(first[name], second[name]), f"'{name}' differs")


def locked(record: T) -> T:
    """A record whose arrays are read-only, so that a step that changes its input fails."""
    arrays = {
        name: value.view() for name, value in vars(record).items() if isinstance(value, np.ndarray)
    }
    for array in arrays.values():
        array.flags.writeable = False
    return replace(record, **arrays)  # type: ignore[type-var]


def reloaded(arrays: Arrays) -> Arrays:
    """As they come back from the cache."""
    with tempfile.TemporaryDirectory() as folder:
        ENTRY.write(Path(folder, "arrays.h5"), Document({}, arrays), durable=False)
        return ENTRY.read(Path(folder, "arrays.h5")).arrays


def hard_frames(frames: Frames) -> dict[str, Frames]:
    flat = replace(frames, values=np.zeros_like(frames.values), energy=np.full(len(frames), -200.0))
    return {"silence": locked(flat), "one frame": frames[:1], "two frames": frames[:2]}
