"""The ready-made systems. benchmarks/fit_campplus.py and fit_everyday.py build their files."""

from pathlib import Path

from spkframe.plugin import ReadySystem


class EverydayFused(ReadySystem):
    """CAM++ and ResNet34, fused and calibrated for wide-band and for telephone speech."""

    name = "everyday_fused"
    file = Path(__file__).with_name("everyday_fused.h5")
    priority = 5


class EverydayCampplus(ReadySystem):
    """CAM++ embeddings, calibrated for wide-band and for telephone speech.

    Its steps are vad, wideband, kaldi_fbank, onnx and take_sum, the model centroid with the scorer
    cautious_cosine, the selector best_part, and then enrolled_norm and quality_calibration. What
    `wideband` refuses goes through the same steps again, on the telephone band.
    """

    name = "everyday_campplus"
    file = Path(__file__).with_name("everyday_campplus.h5")
    priority = 10


class Everyday(ReadySystem):
    """Covariance and supervector embeddings, fused, for wide-band and for telephone speech."""

    name = "everyday"
    file = Path(__file__).with_name("everyday.h5")
