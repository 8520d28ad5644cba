"""Speaker recognition: compare methods, write new ones, and see why a voice was matched.

Plugins import from `spkframe.plugin`.
"""

import time
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spkframe.api import compare as compare
    from spkframe.api import evaluate as evaluate
    from spkframe.api import load_run as load_run
    from spkframe.api import run_recipe as run_recipe
    from spkframe.audio import AudioArray as AudioArray
    from spkframe.cache import cache_sizes as cache_sizes
    from spkframe.cache import clear_cache as clear_cache
    from spkframe.catalogue import list_steps as list_steps
    from spkframe.corpus import Corpus as Corpus
    from spkframe.corpus import Utterance as Utterance
    from spkframe.errors import AudioError as AudioError
    from spkframe.errors import SpkframeError as SpkframeError
    from spkframe.library import Enrolment as Enrolment
    from spkframe.library import Explanation as Explanation
    from spkframe.library import Identification as Identification
    from spkframe.library import Library as Library
    from spkframe.library import Speaker as Speaker
    from spkframe.library import Verification as Verification
    from spkframe.registry import load_plugin as load_plugin
    from spkframe.registry import register_step as register_step
    from spkframe.report import Report as Report
    from spkframe.results import Costs as Costs
    from spkframe.scaffold import new_plugin as new_plugin

__loaded_at__ = time.time()

# Names load on first use, so that `spkframe --help` imports no numerical library.
_MODULES = {
    "compare": "api",
    "evaluate": "api",
    "load_run": "api",
    "run_recipe": "api",
    "AudioArray": "audio",
    "cache_sizes": "cache",
    "clear_cache": "cache",
    "list_steps": "catalogue",
    "new_plugin": "scaffold",
    "Corpus": "corpus",
    "Utterance": "corpus",
    "AudioError": "errors",
    "SpkframeError": "errors",
    "Enrolment": "library",
    "Explanation": "library",
    "Identification": "library",
    "Library": "library",
    "Speaker": "library",
    "Verification": "library",
    "load_plugin": "registry",
    "register_step": "registry",
    "Report": "report",
    "Costs": "results",
}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'spkframe' has no attribute '{name}'")
        return getattr(import_module(f"spkframe.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
