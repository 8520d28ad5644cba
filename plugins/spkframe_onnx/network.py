"""Embeddings from a pretrained network in WeSpeaker's ONNX form."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from spkframe.numerics import embed_chunks
from spkframe.plugin import (
    Channels,
    Floats,
    FrameFilter,
    Frames,
    Rng,
    SpkframeError,
    option,
)

INPUT, OUTPUT = "feats", "embs"
_FEWEST_FRAMES = 20
"""Networks pool a deviation over time after striding, which fewer frames leave undefined."""
_FATAL_ONLY = 4


@dataclass(frozen=True)
class Onnx(FrameFilter):
    """An embedding of each chunk of speech, from a pretrained network. Needs `spkframe[onnx]`.

    The network takes `feats` [batch, frame, filter] and gives `embs` [batch, dimension], as
    WeSpeaker's do. Put `kaldi_fbank` before it; each chunk's mean is removed here. A take of fewer
    than 20 frames gives no embedding.
    """

    name = "onnx"
    needs = ("filterbank",)
    gives = "embedding"

    file: Path | None = option(None, "The network's .onnx file; by default, the one from `hub`")
    hub: str | None = option(None, "A Hugging Face repository with one .onnx file, as OWNER/NAME")
    revision: str | None = option(None, "Its branch, tag or commit; by default the latest")
    chunk_frames: int = option(1000, "About how many frames make a vector", minimum=40)

    def check(self) -> None:
        if find_spec("onnxruntime") is None or find_spec("huggingface_hub") is None:
            raise SpkframeError(
                "onnx needs more libraries. Install spkframe with its 'onnx' extra."
            )
        if self.file is None:
            if self.hub is None:
                raise SpkframeError("onnx needs a network. Set onnx.file or onnx.hub.")
            # As a file, the weights are in every cache key, even if the repository changes.
            object.__setattr__(self, "file", _download(self.hub, self.revision))
        self._session()

    def notes(self) -> list[str]:
        return ["It uses a pretrained network, which may have heard these speakers."]

    def apply(self, frames: Frames, rng: Rng) -> Frames:
        if len(frames) < _FEWEST_FRAMES:
            channels = Channels.spanning("embedding", len(frames.channels), *frames.channels.band)
            return frames[:0].with_values(frames.values[:0], channels)
        return embed_chunks(frames, self.chunk_frames, self._embed)

    def _session(self) -> Any:
        assert self.file is not None
        if not self.file.is_file():
            raise SpkframeError(f"{self.file}: no such file. Set onnx.file to an .onnx file.")
        status = self.file.stat()
        return _load(self.file, status.st_mtime_ns, status.st_size)

    def _embed(self, chunks: Sequence[Floats]) -> Floats:
        session = self._session()
        inputs = [(chunk - chunk.mean(axis=0))[None] for chunk in chunks]
        try:
            return np.stack([session.run([OUTPUT], {INPUT: each})[0].ravel() for each in inputs])
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise SpkframeError(
                f"{self.file} refused frames of {chunks[0].shape[1]} filters. Put kaldi_fbank "
                f"before onnx, with as many filters as the network takes. It said: {error}"
            ) from error


@lru_cache(maxsize=4)
def _load(file: Path, modified: int, size: int) -> Any:
    """Kept apart from the step, which must pickle. `modified` and `size` notice a new file."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    try:
        # From bytes, so that no weights come from other files, which cache keys would miss.
        session = onnxruntime.InferenceSession(file.read_bytes(), options, ["CPUExecutionProvider"])
    except Exception as error:
        raise SpkframeError(f"{file}: not an ONNX network in one file. {error}") from error
    inputs = [each.name for each in session.get_inputs()]
    outputs = [each.name for each in session.get_outputs()]
    if inputs != [INPUT] or OUTPUT not in outputs:
        raise SpkframeError(
            f"{file}: the network must take '{INPUT}' and give '{OUTPUT}', as WeSpeaker's do, but "
            f"it takes {inputs} and gives {outputs}. Export it with those names."
        )
    return session


@lru_cache(maxsize=8)
def _download(repository: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    try:
        folder = Path(snapshot_download(repository, revision=revision, allow_patterns="*.onnx"))
    except Exception as error:  # those of the hub, of its HTTP client and of the disk
        raise SpkframeError(
            f"Could not download '{repository}' from Hugging Face. Check the name and the "
            f"connection, or download the network yourself and set onnx.file. The cause: {error}"
        ) from error
    files = sorted(folder.rglob("*.onnx"))
    if len(files) != 1:
        raise SpkframeError(
            f"'{repository}' has {len(files)} .onnx files, not one. Set onnx.file to the network "
            f"that you want; what was downloaded is in {folder}."
        )
    return files[0]
