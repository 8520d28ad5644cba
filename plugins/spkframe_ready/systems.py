"""The ready-made systems. benchmarks/fit_campplus.py and fit_everyday.py build their files."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from spkframe.plugin import ReadySystem
from spkframe_ready.conditioning import Conditioning

LEAST_HZ = 7000.0
"""The wide embeddings reach 7,400 Hz. Two recordings that both stop well short sound alike."""


class EverydayCampplus(ReadySystem):
    """CAM++ embeddings, calibrated for wide-band and for telephone speech."""

    name = "everyday_campplus"
    file = Path(__file__).with_name("everyday_campplus.h5")
    priority = 10


class Everyday(ReadySystem):
    """Covariance and supervector embeddings, fused, for wide-band and for telephone speech."""

    name = "everyday"
    file = Path(__file__).with_name("everyday.h5")

    @classmethod
    def from_format_1(
        cls, bands: Mapping[str, dict[str, Any]], *, shipped: bool
    ) -> dict[str, Any] | None:
        detect = (
            {"step": "vad"} if shipped else {"step": "quality_only", "detector": {"step": "vad"}}
        )
        for band, system in bands.items():
            for frontend in _frontends(system):
                frontend[0]["step"] = Conditioning.name
                if band == "wide":
                    frontend[:0] = [detect, {"step": "wideband", "least_hz": LEAST_HZ}]
                elif shipped:
                    frontend.insert(0, detect)
            if shipped:
                today = cls._shipped(band)
                for part, new in zip(system["fuse"], today["fuse"], strict=True):
                    part["scorer"] |= new["scorer"]
                cohort, calibration = today["normalizers"][-2:]
                system["normalizers"] += [cohort, calibration | {"enrolments_measured": False}]
        if "wide" not in bands:
            return bands["narrow"]
        return {"fallback": [bands["wide"], bands["narrow"]], "normalizers": []}

    @classmethod
    def _shipped(cls, band: str) -> Any:
        """The description of one band's part in `file`."""
        import h5py

        with h5py.File(cls.file) as file:
            header = json.loads(file["header"][()].tobytes())
        return header["meta"]["system"]["fallback"][band == "narrow"]


def _frontends(system: Mapping[str, Any]) -> list[list[dict[str, Any]]]:
    if "fuse" not in system:
        return [system["frontend"]]
    return [frontend for part in system["fuse"] for frontend in _frontends(part)]
