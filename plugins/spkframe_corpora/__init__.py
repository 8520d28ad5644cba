"""Corpora on disk: speaker folders, LibriSpeech, TIMIT, Kaldi, manifests and trial lists."""

from spkframe.plugin import CorpusFormat, hookimpl
from spkframe_corpora.folders import SpeakerFolders
from spkframe_corpora.kaldi import KaldiDirectory
from spkframe_corpora.librispeech import LibriSpeech
from spkframe_corpora.manifest import Manifest
from spkframe_corpora.split import GivenSplit
from spkframe_corpora.timit import Timit
from spkframe_corpora.trial_lists import NistLists, TrialList


@hookimpl
def register_corpora() -> list[type[CorpusFormat]]:
    return [
        GivenSplit,
        NistLists,
        Manifest,
        TrialList,
        KaldiDirectory,
        Timit,
        LibriSpeech,
        SpeakerFolders,
    ]
