"""The ready-made system that needs no download, and the libraries that format 1 stored."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from spkframe.plugin import ReadySystem, Step
from spkframe_ready.builtin_calibration import BuiltinCalibration
from spkframe_ready.builtin_conditioning import Conditioning, Measure

WEIGHTS = {
    "wide": [-6.79, 1.31, 5.69, 6.02, -1.06, -0.92],
    "narrow": [-3.40, 1.08, 3.57, 3.95, -0.8, -0.55],
}


class Everyday(ReadySystem):
    """Covariance and supervector embeddings, fused, for wide-band and for telephone speech."""

    name = "everyday"
    file = Path(__file__).with_name("everyday.h5")

    @classmethod
    def from_format_1(
        cls, bands: Mapping[str, dict[str, Any]], *, shipped: bool
    ) -> dict[str, Any] | None:
        detect = {"step": "vad"} if shipped else {"step": "measure", "detector": {"step": "vad"}}
        for band, system in bands.items():
            for frontend in _frontends(system):
                frontend[0]["step"] = Conditioning.name
                if band == "wide":
                    frontend[:0] = [detect, {"step": "wideband"}]
                elif shipped:
                    frontend.insert(0, detect)
            if shipped:
                system["normalizers"] += [
                    {"step": BuiltinCalibration.name, "weights": WEIGHTS[band]}
                ]
        if "wide" not in bands:
            return bands["narrow"]
        return {"fallback": [bands["wide"], bands["narrow"]], "normalizers": []}


def _frontends(system: Mapping[str, Any]) -> list[list[dict[str, Any]]]:
    if "fuse" not in system:
        return [system["frontend"]]
    return [frontend for part in system["fuse"] for frontend in _frontends(part)]


STEPS: list[type[Step]] = [Conditioning, Measure, BuiltinCalibration]
SYSTEMS: list[type[ReadySystem]] = [Everyday]
