"""Writes trial lists and score files, whole or not at all, a block of lines at a time."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from spkframe._utils.outputs import Output
from spkframe.data.arrays import Floats
from spkframe.data.recording import Turn
from spkframe.data.trials import Trials
from spkframe.lists.rttm import rttm_line

BLOCK_LINES = 1 << 16
# White space, controls, and what would pass for an escape, a comment, a quote or a separator.
_MISREAD = re.compile(r'[\s\x00-\x1f\x7f\udc80-\udcff]|%(?=[0-9A-Fa-f]{2})|^#$|^["\ufeff]|[,;|]$')


def write_trials(path: str | Path, trials: Trials) -> None:
    """Lines of `model test target` and `model test nontarget`."""
    with Output(path, "a trial list").writing() as partial:
        dump_trials(partial, trials)


def write_scores(path: str | Path, trials: Trials, scores: Floats) -> None:
    """Lines of `model test score`, with the digits that keep every order and every tie."""
    with Output(path, "a score file").writing() as partial:
        dump_scores(partial, trials, scores)


def dump_trials(partial: Path, trials: Trials) -> None:
    """Like `dump_scores`, it fills a temporary file that the caller moves into place."""
    _write(partial, trials, trials.target, {True: "target", False: "nontarget"}.__getitem__)


def dump_scores(partial: Path, trials: Trials, scores: Floats) -> None:
    if scores.shape != trials.target.shape:
        raise ValueError(f"scores are shaped {scores.shape}, but trials {trials.target.shape}")
    _write(partial, trials, scores, "{:.9g}".format if scores.itemsize <= 4 else repr)


def dump_turns(partial: Path, recordings: Mapping[str, Sequence[Turn]]) -> None:
    """RTTM lines, for turns whose audio the reader already has."""
    with partial.open("w", encoding="utf-8", newline="\n") as file:
        for name, turns in recordings.items():
            # Channel 1 alone would be read as the whole recording.
            first_side_only = {turn.channel for turn in turns} == {0}
            for turn in turns:
                channel = "A" if first_side_only else (turn.channel or 0) + 1
                file.write(rttm_line(as_field(name), channel, turn))


def _write(path: Path, trials: Trials, values: NDArray[Any], text: Callable[[Any], str]) -> None:
    models = np.array([as_field(name) for name in trials.models], object)
    tests = np.array([as_field(name) for name in trials.tests], object)
    model, test = (np.broadcast_to(index, values.shape) for index in (trials.model, trials.test))
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for start in range(0, values.size, BLOCK_LINES):
            block = slice(start, start + BLOCK_LINES)
            columns = (
                models[model.flat[block]].tolist(),
                tests[test.flat[block]].tolist(),
                map(text, values.flat[block].tolist()),
            )
            file.write("\n".join(map(" ".join, zip(*columns, strict=True))) + "\n")


def as_field(name: str) -> str:
    """The name itself, but for what would not be read back as it is: that is percent-encoded."""
    return _MISREAD.sub(lambda match: quote(match[0], errors="surrogateescape"), name)
