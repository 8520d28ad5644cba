"""Corpora on disk: folders, other toolkits' lists, trial lists and stored embeddings."""

from spkframe.plugin import Analyzer, CorpusFormat, hookimpl
from spkframe_corpora.embeddings import EmbeddingFiles
from spkframe_corpora.folders import NamePattern, SpeakerFolders
from spkframe_corpora.kaldi import KaldiDirectory
from spkframe_corpora.libri_cross import LibriCross
from spkframe_corpora.librispeech import LibriSpeech
from spkframe_corpora.manifests import Manifest
from spkframe_corpora.nist import NistLists
from spkframe_corpora.rttm import Rttm
from spkframe_corpora.splits import GivenSplit, TrialList
from spkframe_corpora.timit import Timit
from spkframe_corpora.toolkits import CommonVoice, Lhotse, NeMo, SpeechBrain
from spkframe_corpora.vector_files import Vectors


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
        LibriCross,
        NamePattern,
        SpeakerFolders,
    ]


@hookimpl
def register_frontends() -> list[type[Analyzer]]:
    return [Vectors]
