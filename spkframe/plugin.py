"""The public API for plugins, in one import. Shared numerics are in `spkframe.numerics`."""

from spkframe.analysis import Analysis, Chart, Inspection, ScoredTest, Series
from spkframe.arrays import Arrays, Bools, Floats, Ints, Rng, nest, unnest
from spkframe.corpus import Corpus, CorpusFormat, Role, Utterance
from spkframe.errors import AudioError, NotOffered, SpkframeError, suggest
from spkframe.files import cache_folder
from spkframe.frames import PHONE_CLASSES, UNLABELLED, Audio, Channels, Frames
from spkframe.hookspecs import hookimpl
from spkframe.options import option, required
from spkframe.protocol import Analyze, Excerpt, Protocol, Span, Split
from spkframe.recording import AudioInfo, Phone, Recording
from spkframe.scores import Blocks, Cohort, CohortScores, Scores
from spkframe.steps import (
    Analyzer,
    AudioFilter,
    BlockNormalizer,
    BlockSelector,
    BlockStep,
    ChannelSelector,
    Compare,
    Facts,
    FrameFilter,
    FrameSelector,
    FrameStep,
    FrontStep,
    Model,
    ScoreNormalizer,
    Scorer,
    Source,
    Step,
    Use,
)
from spkframe.system import Pipeline, state_of, with_state
from spkframe.training import Background, Example, Outcome, Training, TuningFrames
from spkframe.trials import Trials

__all__ = [
    "PHONE_CLASSES",
    "UNLABELLED",
    "Analysis",
    "Analyze",
    "Analyzer",
    "Arrays",
    "Audio",
    "AudioError",
    "AudioFilter",
    "AudioInfo",
    "Background",
    "BlockNormalizer",
    "BlockSelector",
    "BlockStep",
    "Blocks",
    "Bools",
    "ChannelSelector",
    "Channels",
    "Chart",
    "Cohort",
    "CohortScores",
    "Compare",
    "Corpus",
    "CorpusFormat",
    "Example",
    "Excerpt",
    "Facts",
    "Floats",
    "FrameFilter",
    "FrameSelector",
    "FrameStep",
    "Frames",
    "FrontStep",
    "Inspection",
    "Ints",
    "Model",
    "NotOffered",
    "Outcome",
    "Phone",
    "Pipeline",
    "Protocol",
    "Recording",
    "Rng",
    "Role",
    "ScoreNormalizer",
    "ScoredTest",
    "Scorer",
    "Scores",
    "Series",
    "Source",
    "Span",
    "SpkframeError",
    "Split",
    "Step",
    "Training",
    "Trials",
    "TuningFrames",
    "Use",
    "Utterance",
    "cache_folder",
    "hookimpl",
    "nest",
    "option",
    "required",
    "state_of",
    "suggest",
    "unnest",
    "with_state",
]
