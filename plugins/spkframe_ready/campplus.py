"""The ready-made system that uses a pretrained network. benchmarks/fit_campplus.py builds it."""

from pathlib import Path

from spkframe.plugin import ReadySystem


class EverydayCampplus(ReadySystem):
    """CAM++ embeddings, calibrated for wide-band and for telephone speech."""

    name = "everyday_campplus"
    file = Path(__file__).with_name("everyday_campplus.h5")
    priority = 10
