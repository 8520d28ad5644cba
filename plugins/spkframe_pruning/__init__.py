"""Scoring each speaker on the blocks that suit them best (Besacier et al., sections 4 to 6)."""

from spkframe.plugin import Analysis, BlockNormalizer, BlockSelector, FrameFilter, Model, hookimpl
from spkframe_pruning.analyses import KeptBlocks, KeptPhones, WinningMargins
from spkframe_pruning.best_part import BestPart
from spkframe_pruning.steps import BestOther, ChannelNoise, Prune, PrunedTraining


@hookimpl
def register_frontends() -> list[type[FrameFilter]]:
    return [ChannelNoise]


@hookimpl
def register_selectors() -> list[type[BlockSelector]]:
    return [Prune, BestPart]


@hookimpl
def register_models() -> list[type[Model]]:
    return [PrunedTraining]


@hookimpl
def register_normalizers() -> list[type[BlockNormalizer]]:
    return [BestOther]


@hookimpl
def register_analyses() -> list[type[Analysis]]:
    return [WinningMargins, KeptBlocks, KeptPhones]
