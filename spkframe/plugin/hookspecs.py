"""Everything that a plugin can add. Each hook returns a list of classes.

A plugin is a module with some of these functions, each marked `@hookimpl`, and named by
an entry point in the group `spkframe`.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from spkframe.plugin import steps
    from spkframe.plugin.analysis import Analysis
    from spkframe.plugin.corpus_format import CorpusFormat
    from spkframe.plugin.networks import Network
    from spkframe.plugin.protocol import Protocol
    from spkframe.plugin.reader import Reader
    from spkframe.plugin.ready import ReadySystem

hookspec = pluggy.HookspecMarker("spkframe")
hookimpl = pluggy.HookimplMarker("spkframe")


@hookspec
def register_frontends() -> (
    "Iterable[type[steps.AudioFilter | steps.Analyzer | steps.FrameFilter]]"
):
    """Audio to audio, audio to frames, and frames to frames."""
    return ()


@hookspec
def register_selectors() -> (
    "Iterable[type[steps.FrameSelector | steps.ChannelSelector | steps.BlockSelector]]"
):
    """Steps that keep some frames, channels or blocks."""
    return ()


@hookspec
def register_models() -> "Iterable[type[steps.Model]]":
    """Steps that enrol speakers."""
    return ()


@hookspec
def register_scorers() -> "Iterable[type[steps.Scorer]]":
    """Steps that compare a test with many models."""
    return ()


@hookspec
def register_normalizers() -> "Iterable[type[steps.BlockNormalizer | steps.ScoreNormalizer]]":
    """Steps that rescale scores, per block or per utterance."""
    return ()


@hookspec
def register_analyses() -> "Iterable[type[Analysis]]":
    """Charts of what happens inside a system."""
    return ()


@hookspec
def register_protocols() -> "Iterable[type[Protocol]]":
    """Ways to cut a corpus into enrolments and tests."""
    return ()


@hookspec
def register_corpora() -> "Iterable[type[CorpusFormat]]":
    """Layouts and names that `--corpus` recognises."""
    return ()


@hookspec
def register_readers() -> "Iterable[type[Reader]]":
    """Decoders of audio files, one for each suffix."""
    return ()


@hookspec
def register_networks() -> "Iterable[type[Network]]":
    """Pretrained networks, which `spkframe models` lists and fetches."""
    return ()


@hookspec
def register_systems() -> "Iterable[type[ReadySystem]]":
    """Fitted systems, for new libraries and for a recipe's `ready`."""
    return ()
