"""Corpora on disk: speaker folders, LibriSpeech, TIMIT, Kaldi, manifests and trial lists."""

from spkframe.plugin import CorpusFormat, hookimpl
from spkframe_corpora.folders import FORMATS
from spkframe_corpora.kaldi import KaldiDirectory
from spkframe_corpora.lhotse import Lhotse
from spkframe_corpora.librispeech import LibriSpeech
from spkframe_corpora.manifest import Manifest
from spkframe_corpora.nist import NistLists
from spkframe_corpora.peers import CommonVoice, NeMo, SpeechBrain
from spkframe_corpora.rttm import Rttm
from spkframe_corpora.split import GivenSplit
from spkframe_corpora.timit import Timit
from spkframe_corpora.trial_lists import TrialList


@hookimpl
def register_corpora() -> list[type[CorpusFormat]]:
    return [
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
