"""Speaker models built on vector quantisation: codebooks, LVQ and Lin et al.'s VQGMM."""

from spkframe.plugin import Step, hookimpl
from spkframe_vq.lvq import Lvq
from spkframe_vq.vq import Vq
from spkframe_vq.vqgmm import Vqgmm


@hookimpl
def register_models() -> list[type[Step]]:
    return [Vq, Lvq, Vqgmm]
