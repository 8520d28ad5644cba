"""Frontends: from audio to filterbanks and cepstra, and what is commonly done to those."""

from spkframe.plugin import Step, hookimpl
from spkframe_frontend.analyzers import BandCepstra, Filterbank, Lfcc, Mfcc
from spkframe_frontend.channel import Clipping, Level, Microphone, Telephone
from spkframe_frontend.codec import Codec
from spkframe_frontend.degrade import Degrade
from spkframe_frontend.intruder import Intruder
from spkframe_frontend.noises import BandNoise, Bursts, Music, Noise
from spkframe_frontend.recorded import RecordedNoise, RecordedRoom
from spkframe_frontend.rooms import Reverb
from spkframe_frontend.transforms import Cmn, Dct, Deltas, Rasta, Speech, Stack, Warp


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
        Intruder,
        Bursts,
        BandNoise,
        Music,
        RecordedNoise,
        RecordedRoom,
        Clipping,
        Codec,
        Degrade,
    ]


@hookimpl
def register_selectors() -> list[type[Step]]:
    return [Speech]
