"""Speaker recognition: compare methods, write new ones, and see why a voice was matched.

Plugins import from `spkframe.plugin`.
"""

import os
import sys
import time
import warnings
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spkframe._utils.errors import AudioError as AudioError
    from spkframe._utils.errors import SpkframeError as SpkframeError
    from spkframe.audio import AudioArray as AudioArray
    from spkframe.conversations.archive.archive import Archive as Archive
    from spkframe.conversations.diarization import Diarization as Diarization
    from spkframe.conversations.diarizing import diarize as diarize
    from spkframe.conversations.grouping import group as group
    from spkframe.conversations.transcripts.transcript import Transcript as Transcript
    from spkframe.conversations.transcripts.transcript import read_transcript as read_transcript
    from spkframe.conversations.turns import Turns as Turns
    from spkframe.data.corpus import Corpus as Corpus
    from spkframe.data.corpus import Utterance as Utterance
    from spkframe.data.trials import Costs as Costs
    from spkframe.engine.execution.store import cache_sizes as cache_sizes
    from spkframe.engine.execution.store import clear_cache as clear_cache
    from spkframe.library.calibration.calibrating import Calibration as Calibration
    from spkframe.library.embedding import Embeddings as Embeddings
    from spkframe.library.embedding import embed as embed
    from spkframe.library.explaining.explanation import Explanation as Explanation
    from spkframe.library.library import Library as Library
    from spkframe.library.live import LiveOptions as LiveOptions
    from spkframe.library.live import Stream as Stream
    from spkframe.library.matching import match as match
    from spkframe.library.recognizer import Recognizer as Recognizer
    from spkframe.library.results import Enrolment as Enrolment
    from spkframe.library.results import Identification as Identification
    from spkframe.library.results import Match as Match
    from spkframe.library.results import Speaker as Speaker
    from spkframe.library.results import Verification as Verification
    from spkframe.plugin.catalogue import list_steps as list_steps
    from spkframe.plugin.pretrained import fetch_network as fetch_network
    from spkframe.plugin.pretrained import list_networks as list_networks
    from spkframe.plugin.registry import load_plugin as load_plugin
    from spkframe.plugin.registry import register_step as register_step
    from spkframe.plugin.scaffold import new_plugin as new_plugin
    from spkframe.report import Report as Report
    from spkframe.runs.comparison import compare as compare
    from spkframe.runs.evaluation import evaluate as evaluate
    from spkframe.runs.runfolder import load_run as load_run
    from spkframe.runs.running import run_recipe as run_recipe

__loaded_at__ = time.time()

# onnxruntime reads this once, as it is imported. Without it, it keeps a device id and reports to
# Microsoft. Commands, plugins and workers all import this package first.
if sys.modules.get("onnxruntime") and os.environ.get("ORT_DISABLE_TELEMETRY", "") in ("", "0"):
    sys.modules["onnxruntime"].disable_telemetry_events()
    warnings.warn(
        "onnxruntime was imported before spkframe, so its telemetry could not be fully turned off. "
        "Import spkframe first, or set ORT_DISABLE_TELEMETRY=1.",
        stacklevel=2,
    )
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Names load on first use, so that `spkframe --help` imports no numerical library.
_MODULES = {
    "compare": "runs.comparison",
    "evaluate": "runs.evaluation",
    "load_run": "runs.runfolder",
    "run_recipe": "runs.running",
    "AudioArray": "audio",
    "cache_sizes": "engine.execution.store",
    "clear_cache": "engine.execution.store",
    "list_steps": "plugin.catalogue",
    "new_plugin": "plugin.scaffold",
    "Corpus": "data.corpus",
    "Utterance": "data.corpus",
    "AudioError": "_utils.errors",
    "SpkframeError": "_utils.errors",
    "Calibration": "library.calibration.calibrating",
    "Enrolment": "library.results",
    "Explanation": "library.explaining.explanation",
    "Identification": "library.results",
    "Library": "library.library",
    "LiveOptions": "library.live",
    "Stream": "library.live",
    "Speaker": "library.results",
    "fetch_network": "plugin.pretrained",
    "list_networks": "plugin.pretrained",
    "Recognizer": "library.recognizer",
    "match": "library.matching",
    "Archive": "conversations.archive.archive",
    "diarize": "conversations.diarizing",
    "group": "conversations.grouping",
    "read_transcript": "conversations.transcripts.transcript",
    "Transcript": "conversations.transcripts.transcript",
    "Diarization": "conversations.diarization",
    "Turns": "conversations.turns",
    "embed": "library.embedding",
    "Match": "library.results",
    "Embeddings": "library.embedding",
    "Verification": "library.results",
    "load_plugin": "plugin.registry",
    "register_step": "plugin.registry",
    "Report": "report",
    "Costs": "data.trials",
}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'spkframe' has no attribute '{name}'")
        return getattr(import_module(f"spkframe.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
