"""The public API for plugins, in one import. Shared numerics are in `spkframe.numerics`.

Open `hookspecs.py` first: it says what a plugin can add, and when each part is called.
"""

from spkframe._utils.errors import AudioError, NotOffered, OptionError, SpkframeError, suggest
from spkframe._utils.files import cache_folder
from spkframe._utils.notes import Note, tell
from spkframe.data.arrays import Arrays, Bools, Floats, Ints, Rng, nest, unnest
from spkframe.data.charts import Chart, Series
from spkframe.data.corpus import Conversation, Corpus, Excerpt, Role, Span, Split, Utterance
from spkframe.data.decision import Decision, Strictness
from spkframe.data.frames import (
    PHONE_CLASSES,
    UNLABELLED,
    Audio,
    Channels,
    Frames,
    OtherVoice,
    Quality,
)
from spkframe.data.options import option, required
from spkframe.data.recording import AudioInfo, Phone, Recording
from spkframe.data.scores import Blocks, Cohort, CohortScores, Scores
from spkframe.data.trials import Trials
from spkframe.data.voiceprint import Voiceprint
from spkframe.plugin.diarization import (
    Clusterer,
    EmbeddedSpeech,
    Routing,
    Segmenter,
    Stretches,
    TwoChannelRule,
    TwoChannels,
)
from spkframe.plugin.downloads import download, hub_address
from spkframe.plugin.experiments import (
    Analysis,
    Analyze,
    CopyDetector,
    Inspection,
    Protocol,
    ScoredTest,
    SharedStretch,
)
from spkframe.plugin.hookspecs import hookimpl
from spkframe.plugin.inputs import CorpusFormat
from spkframe.plugin.onnx_sessions import PreparedGraph, onnx_session
from spkframe.plugin.people import (
    EnrolledPeople,
    EnrolmentCheck,
    LiveAudio,
    LiveRule,
    Verdict,
    Window,
)
from spkframe.plugin.pretrained import Network, NetworkName, ReadySystem
from spkframe.plugin.recalibration import LibraryTrials, Recalibration
from spkframe.plugin.steps import (
    NORMALISED_BY_ENROLLED,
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
    SpeechDetector,
    Step,
    Use,
)
from spkframe.plugin.system import Pipeline
from spkframe.plugin.training import Background, Example, Outcome, Training, TuningFrames
from spkframe.plugin.wrapper import ModelWrapper

__all__ = [
    "NORMALISED_BY_ENROLLED",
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
    "Clusterer",
    "Cohort",
    "CohortScores",
    "Compare",
    "Conversation",
    "CopyDetector",
    "Corpus",
    "CorpusFormat",
    "Decision",
    "EmbeddedSpeech",
    "EnrolledPeople",
    "EnrolmentCheck",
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
    "LibraryTrials",
    "LiveAudio",
    "LiveRule",
    "Model",
    "ModelWrapper",
    "Network",
    "NetworkName",
    "NotOffered",
    "Note",
    "OptionError",
    "OtherVoice",
    "Outcome",
    "Phone",
    "Pipeline",
    "PreparedGraph",
    "Protocol",
    "Quality",
    "ReadySystem",
    "Recalibration",
    "Recording",
    "Rng",
    "Role",
    "Routing",
    "ScoreNormalizer",
    "ScoredTest",
    "Scorer",
    "Scores",
    "Segmenter",
    "Series",
    "SharedStretch",
    "Source",
    "Span",
    "SpeechDetector",
    "SpkframeError",
    "Split",
    "Step",
    "Stretches",
    "Strictness",
    "Training",
    "Trials",
    "TuningFrames",
    "TwoChannelRule",
    "TwoChannels",
    "Use",
    "Utterance",
    "Verdict",
    "Voiceprint",
    "Window",
    "cache_folder",
    "download",
    "hookimpl",
    "hub_address",
    "nest",
    "onnx_session",
    "option",
    "required",
    "suggest",
    "tell",
    "unnest",
]
