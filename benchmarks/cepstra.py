"""MFCCs from samples in memory, against the fastest of three libraries."""

from functools import partial

import numpy as np
from harness import Bench, Row

from spkframe.plugin import Audio
from spkframe_frontend import Mfcc

RATE, SECONDS, FILES = 16_000, 10, 360
LENGTH, HOP, FFT, FILTERS, COEFFICIENTS = 400, 160, 512, 26, 19


def with_kaldi(samples: np.ndarray) -> np.ndarray:
    import kaldi_native_fbank as kaldi

    options = kaldi.MfccOptions()
    options.frame_opts.dither, options.frame_opts.window_type = 0, "hamming"
    options.mel_opts.num_bins, options.mel_opts.low_freq = FILTERS, 0
    options.num_ceps, options.cepstral_lifter = COEFFICIENTS + 1, 0
    mfcc = kaldi.OnlineMfcc(options)
    mfcc.accept_waveform(RATE, samples)
    mfcc.input_finished()
    return np.array([mfcc.get_frame(index) for index in range(mfcc.num_frames_ready)])[:, 1:]


def with_librosa(samples: np.ndarray) -> np.ndarray:
    import librosa

    # librosa centres the window in the FFT's length, and its logarithm is in dB.
    emphasised = np.pad(
        np.append(samples[0], samples[1:] - 0.97 * samples[:-1]), (FFT - LENGTH) // 2
    )
    cepstra = librosa.feature.mfcc(
        y=emphasised,
        sr=RATE,
        n_mfcc=COEFFICIENTS + 1,
        n_fft=FFT,
        hop_length=HOP,
        win_length=LENGTH,
        window=np.hamming(LENGTH).astype(np.float32),
        center=False,
        n_mels=FILTERS,
        htk=True,
        mel_norm=None,
    )
    return cepstra[1:].T * np.float32(np.log(10) / 10)


def with_speech_features(samples: np.ndarray) -> np.ndarray:
    import python_speech_features

    return python_speech_features.mfcc(
        samples, RATE, numcep=COEFFICIENTS + 1, nfilt=FILTERS, ceplifter=0, winfunc=np.hamming
    )[:, 1:]


PEERS = {
    "kaldi-native-fbank": with_kaldi,
    "librosa": with_librosa,
    "python_speech_features": with_speech_features,
}


def measure(bench: Bench) -> Row:
    rng = np.random.default_rng(0)
    shape = bench.scaled(FILES, least=bench.cores), SECONDS * RATE
    files = list(0.05 * rng.standard_normal(shape, np.float32))
    mfcc = Mfcc(filters=FILTERS, coefficients=COEFFICIENTS)

    def ours(samples: np.ndarray) -> np.ndarray:
        return mfcc.apply(Audio(samples, RATE)).values

    seconds, cepstra = bench.time(partial(bench.map, ours, files), 3)
    times = {}
    for name, peer in PEERS.items():
        peer(files[0])  # so that imports and compilation are not timed
        in_turn, _ = bench.time(lambda peer=peer: list(map(peer, files)))
        times[name] = min(in_turn, bench.time(partial(bench.map, peer, files), 2)[0])
    error = np.abs(cepstra[0] - with_librosa(files[0])).max()
    if not error < 0.01:
        raise AssertionError(f"the cepstra differ from librosa's by {error}")
    fastest, *others = sorted(times, key=times.__getitem__)
    return Row(
        f"MFCCs of {len(files) * SECONDS / 60:.0f} minutes in memory",
        f"{fastest} ({', '.join(f'{name} {times[name]:.2f} s' for name in others)})",
        seconds,
        times[fastest],
        agreement=f"within {error:.0e} of librosa",
    )
