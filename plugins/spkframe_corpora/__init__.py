"""Corpora on disk: folders, other toolkits' lists, trial lists and stored embeddings."""

from spkframe.plugin import Analyzer, CorpusFormat, Protocol, hookimpl
from spkframe_corpora.folders import FORMATS
from spkframe_corpora.kaldi import KaldiDirectory
from spkframe_corpora.lhotse import Lhotse
from spkframe_corpora.librispeech import LibriSpeech
from spkframe_corpora.manifest import Manifest
from spkframe_corpora.nist import NistLists
from spkframe_corpora.peers import CommonVoice, NeMo, SpeechBrain
from spkframe_corpora.rttm import Rttm
from spkframe_corpora.split import GivenSplit
from spkframe_corpora.stored import Vectors
from spkframe_corpora.timit import Timit
from spkframe_corpora.trial_lists import TrialList
from spkframe_corpora.utterances import WholeUtterances
from spkframe_corpora.vectors import EmbeddingFiles


@hookimpl
def register_corpora() -> list[type[CorpusFormat]]:
    return [
        EmbeddingFiles,
        GivenSplit,
        NistLists,
        Rttm,
        Lhotse,
        CommonVoice,
        SpeechBrain,
        NeMo,
        Manifest,
        TrialList,
        KaldiDirectory,
        Timit,
        LibriSpeech,
        *FORMATS,
    ]


@hookimpl
def register_frontends() -> list[type[Analyzer]]:
    return [Vectors]


@hookimpl
def register_protocols() -> list[type[Protocol]]:
    return [WholeUtterances]
