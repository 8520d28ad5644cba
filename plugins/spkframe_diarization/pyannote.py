"""The segmenter that runs pyannote's segmentation network."""

import hashlib
import math
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import numpy as np

from spkframe.numerics import merged, runs
from spkframe.plugin import (
    Audio,
    Bools,
    Floats,
    Ints,
    Network,
    SpkframeError,
    Stretches,
    onnx_session,
    option,
)
from spkframe_diarization.windows import CuttingSegmenter

_RATE = 16_000
_WINDOW_SAMPLES, _WINDOW_FRAMES = 160_000, 589
_HOP_SAMPLES, _FRAME_SAMPLES = 270, 991
_HOP_SECONDS = _HOP_SAMPLES / _RATE
_FIRST_SECONDS = (_FRAME_SAMPLES - _HOP_SAMPLES) / 2 / _RATE
"""Where the hop in the middle of the first frame starts."""
_SPEAKING = np.array(
    [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32
)
"""[class, local speaker]. The local speakers' numbers hold only within one window."""
_ALONE, _TOGETHER = slice(1, 4), slice(4, 7)
_BATCH_WINDOWS = 2
"""More take much more memory, and are no faster."""
_SHARED_FRAMES = 3
"""A local speaker continues one of the window before if they share this much activity."""
_SHORTEST_PAUSE, _SHORTEST_SPEECH = 0.25, 0.1
"""Seconds. A shorter pause stays inside a stretch."""
_OVERLAP_TRUST = 0.3
"""What a frame with two people says of who a stretch's speaker is, beside a frame with one."""


class PyannoteSegmentation(Network):
    """pyannote's segmentation-3.0, which finds who speaks within 10 s (Plaquet and Bredin, 2023)"""

    name = "pyannote_segmentation"
    address = (
        "https://huggingface.co/onnx-community/pyannote-segmentation-3.0/resolve/"
        "733a93b6473d019a773298e08cefa686894b1854/onnx/model.onnx"
    )
    sha256 = "057ee564753071c0b09b5b611648b50ac188d50846bff5f01e9f7bbf1591ea25"
    size = 5_986_908
    licence = "MIT"

    @classmethod
    def file_name(cls) -> str:
        return "pyannote-segmentation-3.0.onnx"


@dataclass(frozen=True)
class Pyannote(CuttingSegmenter):
    """Finds speech, changes of speaker and overlaps with pyannote's segmentation network.

    The network tells up to three people apart within a window of 10 s. Windows overlap, and their
    speakers are matched where they do. Two stretches are linked by whether the windows that hold
    both give them the same speaker.
    """

    name = "pyannote"
    priority = 2
    needs_network = True

    hop: float = option(5.0, "Seconds between windows, at most", minimum=0.5, maximum=9)
    speech: float = option(0.5, "The probability above which someone speaks", minimum=0, maximum=1)
    overlap: float = option(0.4, "That above which two people do", minimum=0, maximum=1)

    def check(self) -> None:
        super().check()
        PyannoteSegmentation.fetch()

    def outside_key(self) -> str:
        return hashlib.sha256(PyannoteSegmentation.fetch().read_bytes()).hexdigest()

    def notes(self) -> list[str]:
        return ["Its segmentation network was trained on public meetings and calls, such as AMI."]

    def segment(self, audio: Audio) -> Stretches:
        starts, classes = _classes(PyannoteSegmentation.fetch(), audio.samples, self.hop)
        activity = classes @ _SPEAKING  # [window, frame, local speaker]
        tracks = _tracks(starts, activity)
        people = self._people(starts, classes)
        spans, span_tracks = [], []
        for track, speaks in enumerate(_speaking(starts, activity, tracks, people).T):
            for start, end in merged(runs(speaks) * _HOP_SECONDS, _SHORTEST_PAUSE) + _FIRST_SECONDS:
                if min(end, audio.seconds) - start >= _SHORTEST_SPEECH:
                    spans.append((start, min(end, audio.seconds)))
                    span_tracks.append(track)
        times, origins = self.cut(audio, np.reshape(spans, (-1, 2)))
        stretch_tracks = np.array([span_tracks[index] for index in origins], int)
        links = np.zeros((len(times), len(times)), np.float32)
        frames = np.round((times - _FIRST_SECONDS) / _HOP_SECONDS).astype(int)
        for start, window, local_tracks in zip(starts, classes, tracks, strict=True):
            alone = people[start : start + _WINDOW_FRAMES] < 2
            links += _votes(window, alone, frames - start, stretch_tracks[:, None] == local_tracks)
        windows_per_moment = _WINDOW_SAMPLES / _RATE / self.hop
        return Stretches(times, np.clip(links / windows_per_moment, -1, 1))

    def _people(self, starts: Ints, classes: Floats) -> Ints:
        """[frame] how many speak at once: 0, 1 or 2."""
        by_window = np.stack([1 - classes[..., 0], classes[..., _TOGETHER].sum(axis=-1)], axis=-1)
        someone, two = _overlap_add(starts, by_window).T
        people = np.where(two > self.overlap, 2, 1)
        return np.where(someone > self.speech, people, 0)


def _speaking(starts: Ints, activity: Floats, tracks: Ints, people: Ints) -> Bools:
    """[frame, track] true for the most active tracks, as many in each frame as `people` says."""
    to_track = np.eye(tracks.max() + 1, dtype=np.float32)[tracks]  # [window, local speaker, track]
    by_track = _overlap_add(starts, activity @ to_track)
    ranks = (-by_track).argsort(axis=1).argsort(axis=1)
    return ranks < people[:, None]


def _classes(network: Path, samples: Floats, hop: float) -> tuple[Ints, Floats]:
    """[window] each one's first frame, and [window, frame, class] the probabilities."""
    last = max(0, math.ceil((len(samples) - _WINDOW_SAMPLES) / _HOP_SAMPLES))
    count = math.ceil(last * _HOP_SECONDS / hop) + 1
    starts = np.linspace(0, last, count).round().astype(int)
    padded = np.pad(samples, (0, last * _HOP_SAMPLES + _WINDOW_SAMPLES - len(samples)))
    # The network's first layer adds a constant to the variance, which very quiet audio falls below.
    padded = padded / np.abs(padded).max(initial=1e-20)
    windows = np.lib.stride_tricks.sliding_window_view(padded.astype(np.float32), _WINDOW_SAMPLES)
    session = onnx_session(network)
    outputs = []
    for first in range(0, len(starts), _BATCH_WINDOWS):
        batch = windows[starts[first : first + _BATCH_WINDOWS] * _HOP_SAMPLES, None]
        try:
            outputs.append(session.run(["logits"], {"input_values": batch})[0])
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise SpkframeError(f"not pyannote's segmentation network. {error}", network) from None
    return starts, np.exp(np.concatenate(outputs))


def _tracks(starts: Ints, activity: Floats) -> Ints:
    """[window, local speaker] a number that stays the same while that voice goes on speaking."""
    # There are only six ways to pair three voices, and scipy's solver is slow to import.
    pairings = np.array(list(permutations(range(activity.shape[2]))))
    tracks = np.arange(len(starts) * activity.shape[2]).reshape(len(starts), -1)
    for window, shift in enumerate(np.diff(starts), 1):
        shared = activity[window, :-shift].T @ activity[window - 1, shift:]
        totals = shared[np.arange(len(shared)), pairings].sum(axis=1)
        for now, before in enumerate(pairings[totals.argmax()]):
            if shared[now, before] > _SHARED_FRAMES:
                tracks[window, now] = tracks[window - 1, before]
    return np.unique(tracks, return_inverse=True)[1].reshape(tracks.shape)


def _overlap_add(starts: Ints, values: Floats) -> Floats:
    """[frame, column] the mean of [window, frame, column], which trusts a window's middle most."""
    taper = np.hamming(_WINDOW_FRAMES)[:, None]
    sums = np.zeros((starts[-1] + _WINDOW_FRAMES, values.shape[2]))
    weights = np.zeros((len(sums), 1))
    for start, window in zip(starts, values, strict=True):
        sums[start : start + _WINDOW_FRAMES] += window * taper
        weights[start : start + _WINDOW_FRAMES] += taper
    return sums / weights


def _votes(classes: Floats, alone: Bools, frames: Ints, is_its_track: Bools) -> Floats:
    """[stretch, stretch] from -1 to 1: whether one window gives two stretches the same speaker.

    `frames` [stretch, 2] count from the window's start. `alone` [frame] is where at most one person
    speaks. `is_its_track` [stretch, local speaker] marks the voice that the stretch was cut from.
    """
    first, last = np.clip(frames, 0, _WINDOW_FRAMES).T

    def totals(values: Floats) -> Floats:
        """[stretch, local speaker] from [frame, local speaker]."""
        sums = np.cumsum(np.pad(values, ((1, 0), (0, 0))), axis=0)
        return np.asarray(sums[last] - sums[first])

    active = totals(classes @ _SPEAKING)
    solo = totals(classes[:, _ALONE] * alone[:, None])
    evidence = solo + _OVERLAP_TRUST * (active - solo) * is_its_track
    amounts = evidence.sum(axis=1, keepdims=True)
    speakers = evidence / (amounts + 1e-6)
    # A stretch that is partly outside the window, or that the window does not hear, counts less.
    heard = active.max(axis=1) / np.maximum(frames[:, 1] - frames[:, 0], 1)
    heard[amounts[:, 0] <= 0.5] = 0
    votes: Floats = (2 * speakers @ speakers.T - 1) * np.outer(heard, heard)
    return votes
