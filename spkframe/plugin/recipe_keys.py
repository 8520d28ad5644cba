"""The words that a recipe uses for its own settings, and which therefore cannot name a step."""

from typing import Any, Literal

from spkframe.plugin.experiments import Analysis
from spkframe.plugin.steps import AudioFilter, BlockStep, FrontStep, Model, ScoreNormalizer, Scorer
from spkframe.plugin.system import OUTER_STEPS, Voices

TOP_KEYS = ("title", "note", "corpus", "seed", "only", "compare", "task", "collar", "background")
TOP_TABLES = ("copies", "costs", "figure")
SECTIONS = ("protocol", "defaults", "systems", "conditions")
SYSTEM_KEYS: dict[str, Any] = {
    "frontend": tuple[FrontStep, ...],
    "model": Model,
    "scorer": Scorer,
    "blocks": tuple[BlockStep, ...],
    "normalizers": tuple[ScoreNormalizer, ...],
    "augment": tuple[AudioFilter, ...],
    "analyses": tuple[Analysis, ...],
    "fuse": tuple[str, ...],
    "fallback": tuple[str, ...],
    "ready": str,
    "sample_rate": int,
    "voices": Voices,
    **OUTER_STEPS,
    "speakers": Literal["unknown", "given"],
    "tune_on": Literal["tuning", "tests"],
    "extends": str,
    "report": bool,
    "instead_of": str,
}
RESERVED_NAMES = frozenset({*TOP_KEYS, *TOP_TABLES, *SECTIONS, *SYSTEM_KEYS, "sweep"})
