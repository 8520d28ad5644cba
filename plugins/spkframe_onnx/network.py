"""The step that gives embeddings from a pretrained network, and the Hugging Face download."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from spkframe.numerics import Framing, embed_chunks, with_windows
from spkframe.plugin import (
    Analyzer,
    Channels,
    Facts,
    FrameFilter,
    Frames,
    FrontStep,
    Network,
    NetworkName,
    OptionError,
    Rng,
    SpkframeError,
    download,
    option,
)
from spkframe_onnx.embedder import (
    CATALOGUE,
    CamPlusPlus,
    Device,
    Embedder,
    load_embedder,
    same_outputs,
)
from spkframe_onnx.features import (
    FRAME_SECONDS,
    FULL_SCALE,
    HOP_SECONDS,
    KaldiFbank,
    KaldiWindow,
    Waveform,
    mel_filters,
)
from spkframe_onnx.inputs import (
    DESCRIBING,
    FILTERBANK_ONLY,
    Description,
    Features,
    Input,
    Layout,
    Lengths,
)
from spkframe_onnx.prepared import Precision

_FEWEST_FRAMES = 20
"""Networks pool a deviation over time after striding, which fewer frames leave undefined."""

_HUB = "https://huggingface.co"


@dataclass(frozen=True)
class Onnx(FrameFilter):
    """An embedding of each chunk of speech, from a pretrained network, by default CAM++.

    It takes networks as WeSpeaker, 3D-Speaker and sherpa-onnx publish them, and any other whose
    input the options from `input` on describe. Put `kaldi_fbank` before it, unless the network
    takes a waveform. A take of fewer than 20 frames gives no embedding.

    With `window_frames`, a test is also embedded in short, overlapping windows. Those become its
    blocks, for a selector to choose among. Enrolments and the background get none.
    """

    name = "onnx"
    needs = ("filterbank", "waveform")
    gives = "embedding"

    network: NetworkName | None = option(
        None, "One that `spkframe models` lists; `campplus` unless `file` or `hub` is set"
    )
    file: Path | None = option(None, "A network's .onnx file")
    hub: str | None = option(None, "A Hugging Face repository with one .onnx file, as OWNER/NAME")
    revision: str | None = option(None, "Its branch, tag or commit; by default the main branch")
    fingerprint: tuple[float, ...] = option(
        (), "Filled in for a file or a hub: outputs by which a library knows its network again"
    )
    low_hz: float = option(0.0, "Hide the filters centred below this from the network", minimum=0)
    high_hz: float | None = option(None, "Hide those centred above this", minimum=0)
    chunk_frames: int = option(1000, "About how many frames make a vector", minimum=40)
    hop_frames: int | None = option(
        None, "Makes chunks overlap: how far apart they start", minimum=1
    )
    window_frames: int | None = option(None, "The length of a test's windows", minimum=40)
    window_hop_frames: int | None = option(
        None, "How far apart those start; by default half of their length", minimum=1
    )
    whole_voices: bool = option(
        False, "In a fusion, leave it out for `embed`, a diarizer's stretches and parts of tests"
    )
    precision: Precision = option(
        "int8", "`int8` runs a named network in 8 bits, which is faster", refit=False
    )
    device: Device = option("cpu", "Any other needs a build of onnxruntime for it", refit=False)
    input: Input | None = option(None, "What the network takes; by default a filterbank")
    rate: int | None = option(None, "Its sample rate; the metadata's, or 16000", minimum=4000)
    scale: float | None = option(
        None, "Its samples' full scale; for a waveform, 1 by default", minimum=1, maximum=FULL_SCALE
    )
    filters: int | None = option(None, "How many it takes; the graph's number, or 80", minimum=3)
    window: KaldiWindow | None = option(None, "The window of its filterbank")
    remove_mean: bool | None = option(None, "Whether each filter's mean over a chunk is removed")
    layout: Layout | None = option(None, "Its order of axes; the graph's, or `frames_first`")
    lengths: Lengths | None = option(
        None, "What a second input takes: the `count` of samples or frames, or 1 if `relative`"
    )
    output: str | None = option(None, "The output that is the embedding, if there are several")

    def check(self) -> None:
        if self.window_hop_frames and not self.window_frames:
            raise OptionError("window_hop_frames needs window_frames", "window_hop_frames")
        if self.input == "waveform":
            for name in (*FILTERBANK_ONLY, "low_hz", "high_hz"):
                if getattr(self, name) != getattr(Onnx, name):
                    raise OptionError(f"{name} has no effect on a waveform. Leave it out.", name)
        if self.file is None and self.hub is None:
            self._fill(network=self.network or CamPlusPlus.name)
            if self.network in CATALOGUE and self.device == "cpu" and not self._described():
                self._file()  # Loading it can wait until there is speech.
                return
        elif self.network and self.network not in CATALOGUE:
            raise OptionError(
                f"network = '{self.network}' cannot go with file or hub. Set one.", "network"
            )
        embedder = self._embedder()
        if embedder.known and embedder.known.find():
            # By name alone, a library needs no trust, and opens on other machines.
            self._fill(network=embedder.known.name, file=None, hub=None, revision=None)
            self._fill(fingerprint=(), **dict.fromkeys(DESCRIBING))
        else:
            self._fill(fingerprint=self.fingerprint or embedder.fingerprint)

    @classmethod
    def migrate(cls, options: dict[str, Any]) -> dict[str, Any]:
        """Version 0.2.0 ran in float32. Its `whole` has no effect on any published network."""
        kept = {name: value for name, value in options.items() if name != "whole"}
        return {"precision": "float32"} | kept

    def outside_key(self) -> str:
        return self._embedder().precision

    def facts(self, channels: Channels | None) -> Facts:
        return {"precision": self._embedder().precision}

    def prepare(self, earlier: Sequence[FrontStep], rate: int) -> Sequence[FrontStep]:
        """Gives `kaldi_fbank` the network's window, and refuses a frontend that differs."""
        wanted = self._features()
        analyzer = next((step for step in earlier if isinstance(step, Analyzer)), None)
        if wanted.input == "waveform":
            if rate != wanted.rate:
                raise self._mismatch(f"audio at {rate} Hz")
            if analyzer is None:
                return [*earlier, Waveform()]
            if not isinstance(analyzer, Waveform):
                raise self._mismatch(f"'{analyzer.name}'")
        elif analyzer is not None:
            if not isinstance(analyzer, KaldiFbank):
                raise self._mismatch(f"'{analyzer.name}'")
            if rate != wanted.rate or analyzer.filters != wanted.filters:
                raise self._mismatch(f"{analyzer.filters} filters at {rate} Hz")
            if analyzer.window not in (None, wanted.window):
                raise self._mismatch(f"the window '{analyzer.window}'")
            with_window = replace(analyzer, window=wanted.window)
            return [with_window if step is analyzer else step for step in earlier]
        return list(earlier)

    def without_windows(self) -> "Onnx":
        if self.window_frames is None:
            return self
        return replace(self, window_frames=None, window_hop_frames=None)

    def only_whole_voices(self) -> bool:
        return self.whole_voices

    def notes(self) -> list[str]:
        return ["It uses a pretrained network, which may have been trained on these speakers."]

    def apply(self, frames: Frames, rng: Rng) -> Frames:
        wanted, given = self._features(), frames.channels
        if wanted.input == "waveform":
            edges = np.tile([0, wanted.rate / 2], (len(given), 1))
        else:
            framing = Framing.in_seconds(FRAME_SECONDS, HOP_SECONDS, wanted.rate)
            edges = mel_filters(wanted.filters, framing)[1].edges
        if given.edges.shape != edges.shape or not np.allclose(given.edges, edges):
            low, high = given.band
            what = "a waveform" if given.kind == "waveform" else f"{len(given)} filters"
            raise self._mismatch(f"{what} from {low:.0f} to {high:.0f} Hz")
        if len(frames) < _FEWEST_FRAMES:
            channels = Channels.spanning("embedding", len(given), *given.band)
            return frames[:0].with_values(frames.values[:0], channels)
        centres = edges.mean(axis=1)
        visible = (centres >= self.low_hz) & (centres <= (self.high_hz or np.inf))
        if not visible.any():
            raise SpkframeError("onnx.low_hz and onnx.high_hz leave the network no filter.")
        embedder = self._embedder()
        if not (visible.all() or wanted.remove_mean):
            raise SpkframeError("onnx.low_hz and onnx.high_hz need onnx.remove_mean = true.")
        # A constant filter is at its mean throughout, and so tells the network nothing.
        frames = frames.with_values(frames.values * visible)
        embedded = embed_chunks(frames, self.chunk_frames, embedder.embed, self.hop_frames)
        if self.window_frames:
            hop = self.window_hop_frames or self.window_frames // 2
            embedded = with_windows(embedded, frames, self.window_frames, hop, embedder.embed)
        band = np.clip(given.band, self.low_hz, self.high_hz or np.inf)
        channels = Channels.spanning("embedding", len(embedded.channels), *band)
        return embedded.with_values(embedded.values, channels)

    def _fill(self, **options: object) -> None:
        """Sets options although the step is frozen, so that a library stores what was found."""
        vars(self).update(options)

    def _described(self) -> Description:
        return {name: getattr(self, name) for name in DESCRIBING if getattr(self, name) is not None}

    def _file(self) -> Path:
        if self.file is not None:
            if not self.file.is_file():
                raise SpkframeError(f"{self.file}: no such file. Set onnx.file to an .onnx file.")
            return self.file
        if self.hub is not None:
            return fetch_from_hub(self.hub, self.revision)
        return Network.named(self.network or CamPlusPlus.name).fetch()

    def _embedder(self) -> Embedder:
        embedder = load_embedder(self._file(), self._described(), self.precision, self.device)
        named = CATALOGUE.get(self.network or "")
        if named and not (
            embedder.known is named
            or same_outputs(named.fingerprint, embedder.fingerprint, named.copy_tolerance)
        ):
            raise SpkframeError(
                f"{embedder.file}: this is not the network '{self.network}', since it computes "
                f"something else. Remove it, and run `spkframe models --get {self.network}`."
            )
        if self.fingerprint and not same_outputs(self.fingerprint, embedder.fingerprint):
            raise SpkframeError(
                f"{embedder.file}: this is not the network that was there before, since it "
                "computes something else. Put that one back, or enrol the speakers again."
            )
        return embedder

    def _features(self) -> Features:
        if self.network in CATALOGUE:
            return CATALOGUE[self.network].features
        return self._embedder().features

    def _mismatch(self, given: str) -> SpkframeError:
        wanted = self._features()
        if wanted.input == "waveform":
            remedy = "Put only steps on audio before it, such as vad, with"
        else:
            remedy = f"Put kaldi_fbank before it, with {wanted.filters} filters, the window "
            remedy += f"'{wanted.window}' and"
        return SpkframeError(
            f"The network of 'onnx' was not trained on {given}. {remedy} a sample_rate of "
            f"{wanted.rate}. If the network is described wrongly, correct the options of onnx."
        )


def fetch_from_hub(repository: str, revision: str | None) -> Path:
    """Each revision is looked up once, so that later runs need no connection and do not change."""
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", repository, re.ASCII):
        raise SpkframeError(f"onnx.hub must be a repository as OWNER/NAME, not {repository!r}.")
    wanted = quote(revision or "main", safe="")
    folder = f"hub/{repository}/at-{wanted}"
    try:
        address = f"{_HUB}/api/models/{repository}/revision/{wanted}?blobs=true"
        listing = download(address, f"{folder}/files.json", None, quiet=True)
        commit, name, sha256 = _onnx_file_in(listing)
        address = f"{_HUB}/{repository}/resolve/{quote(commit)}/{quote(name)}"
        return download(address, f"{folder}/network.onnx", sha256)
    except SpkframeError as error:
        raise SpkframeError(
            f"Could not get '{repository}' from Hugging Face. {error} Check the name and the "
            "connection, or download the network yourself and set onnx.file."
        ) from None


def _onnx_file_in(listing: Path) -> tuple[str, str, str | None]:
    """The commit, the file's name, and its sum if the repository gives one."""
    try:
        described = json.loads(listing.read_bytes())
        files = [file for file in described["siblings"] if file["rfilename"].endswith(".onnx")]
        if len(files) == 1:
            return described["sha"], files[0]["rfilename"], files[0].get("lfs", {}).get("sha256")
        cause = f"It has {len(files)} .onnx files, not one."
    except (ValueError, LookupError, TypeError, AttributeError):
        cause = "The answer was not a list of files."
    listing.unlink(missing_ok=True)
    raise SpkframeError(cause)
