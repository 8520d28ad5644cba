"""One model for each frequency band, and their recombination (Besacier et al., 3.3 and 3.4)."""

from spkframe.plugin import BlockNormalizer, Model, hookimpl
from spkframe_subbands.model import Subbands
from spkframe_subbands.weights import BandWeights


@hookimpl
def register_models() -> list[type[Model]]:
    return [Subbands]


@hookimpl
def register_normalizers() -> list[type[BlockNormalizer]]:
    return [BandWeights]
