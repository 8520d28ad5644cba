"""Speaker recognition: compare methods, write new ones, and see why a voice was matched.

Plugins import from `spkframe.plugin`.
"""

import os
import sys
import time
import warnings

import lazy_loader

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

# The names in __init__.pyi load on first use, so `spkframe --help` imports no numerical library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
