"""The ready-made systems. The recipes of the same names fit `everyday_fused` and `everyday`."""

from pathlib import Path

from spkframe.plugin import ReadySystem


class EverydayFused(ReadySystem):
    """CAM++ and ResNet34, fused and calibrated for wide-band and for telephone speech.

    Clipped speech is restored by declip. Each network's embeddings are compared by cautious_cosine,
    and CAM++ has the selector best_part. The mean of the two scores goes through enrolled_norm and
    quality_calibration. What `wideband` refuses is scored in the same way, on the telephone band.
    """

    name = "everyday_fused"
    file = Path(__file__).with_name("everyday_fused.h5")
    priority = 20
    networks = ("silero", "campplus", "resnet34")


class EverydayCampplus(ReadySystem):
    """CAM++ alone, with selection, calibrated for wide-band and for telephone speech."""

    name = "everyday_campplus"
    file = Path(__file__).with_name("everyday_campplus.h5")
    priority = 10
    networks = ("silero", "campplus")


class Everyday(ReadySystem):
    """Covariance and supervector embeddings, fused, for wide-band and for telephone speech."""

    name = "everyday"
    file = Path(__file__).with_name("everyday.h5")
