"""Segmenters, clusterers and the two-channel rule, which find who speaks when."""

from spkframe.plugin import Clusterer, Network, Segmenter, TwoChannelRule, hookimpl
from spkframe_diarization.baselines import Agglomerative, Spectral, Vbx
from spkframe_diarization.channel_levels import ChannelLevels
from spkframe_diarization.linked_ward import LinkedWard
from spkframe_diarization.pyannote import Pyannote, PyannoteSegmentation
from spkframe_diarization.score_linkage import ScoreLinkage
from spkframe_diarization.windows import Oracle, Windows


@hookimpl
def register_segmenters() -> list[type[Segmenter]]:
    return [Pyannote, Windows, Oracle]


@hookimpl
def register_clusterers() -> list[type[Clusterer]]:
    return [LinkedWard, ScoreLinkage, Agglomerative, Spectral, Vbx]


@hookimpl
def register_two_channel_rules() -> list[type[TwoChannelRule]]:
    return [ChannelLevels]


@hookimpl
def register_networks() -> list[type[Network]]:
    return [PyannoteSegmentation]
