"""Frontends: from audio to filterbanks and cepstra, and what is commonly done to those."""

from spkframe.plugin import Step, hookimpl
from spkframe_frontend.analyzers import BandCepstra, Filterbank, Mfcc
from spkframe_frontend.channel import Level, Telephone
from spkframe_frontend.degradation import Degrade, Microphone, Noise, Reverb
from spkframe_frontend.robust import Lfcc, Rasta, Warp
from spkframe_frontend.speech import Speech
from spkframe_frontend.transforms import Cmn, Dct, Deltas, Stack


@hookimpl
def register_frontends() -> list[type[Step]]:
    return [
        Telephone,
        Level,
        Filterbank,
        Mfcc,
        BandCepstra,
        Dct,
        Deltas,
        Cmn,
        Stack,
        Lfcc,
        Warp,
        Rasta,
        Noise,
        Reverb,
        Microphone,
        Degrade,
    ]


@hookimpl
def register_selectors() -> list[type[Step]]:
    return [Speech]
