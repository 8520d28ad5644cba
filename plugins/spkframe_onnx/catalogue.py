"""The embedding networks that are known by name, and what any network takes as its input."""

from dataclasses import dataclass
from typing import ClassVar

from spkframe.plugin import Network
from spkframe_onnx.features import KaldiWindow


@dataclass(frozen=True)
class Features:
    """The Kaldi filterbank that a network was trained on."""

    rate: int
    filters: int
    window: KaldiWindow
    unit_scale: bool
    """Whether samples run to 1, and not to 32768."""


class EmbeddingNetwork(Network):
    features: ClassVar[Features]
    fingerprint: ClassVar[tuple[float, ...]]
    """Its first outputs on a fixed input, which every export of these weights gives."""


class CamPlusPlus(EmbeddingNetwork):
    """CAM++, 3D-Speaker's speaker embedding network (Wang et al., 2023)"""

    name = "campplus"
    address = (
        "https://huggingface.co/csukuangfj/speaker-embedding-models/resolve/"
        "0743f301363dec56491a490f6d6cbc9d67f9a3bf/"
        "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
    )
    sha256 = "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2"
    size = 28_281_164
    licence = "Apache 2.0"
    features = Features(16_000, 80, "povey", unit_scale=True)
    fingerprint = (
        *(-0.3557, -0.3647, 0.0823, -1.2977, 0.8511, -0.2193, 0.2211, -0.1383),
        *(0.024, 0.5407, -0.1314, 0.8478, 0.3695, -0.0585, -0.0754, -0.5742),
    )


CATALOGUE: dict[str, type[EmbeddingNetwork]] = {CamPlusPlus.name: CamPlusPlus}
