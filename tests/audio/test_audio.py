import os
import pickle
import socket
import sys
import tracemalloc
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
import soxr

from spkframe import AudioError
from spkframe.audio import AudioArray, AudioFile, is_audio

RATE = 16000


def tones(rate=RATE, seconds=2.0):
    """The same band-limited sound at any rate."""
    time = np.arange(round(rate * seconds)) / rate
    carriers = sum(np.sin(2 * np.pi * hz * time) for hz in (211, 467, 1013))
    return (0.2 * carriers * np.sin(np.pi * time / seconds) ** 2).astype(np.float32)


def whole(recording, rate=RATE):
    [samples] = recording.read([(0, recording.info.seconds)], rate)
    return samples


def snr_db(samples, reference):
    error = samples[: len(reference)] - reference
    return 10 * np.log10(np.sum(reference**2) / (np.sum(error**2) + 1e-20))


def encode(path, codec, samples, rate=RATE, variable=False, title="", **options):
    layout = "stereo" if samples.ndim == 2 else "mono"
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=rate, layout=layout)
        container.metadata["title"] = title
        if variable:
            stream.codec_context.options = {"flags": "+qscale", "global_quality": "472"}
        elif codec == "wmav2":
            stream.codec_context.bit_rate = 64000
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), format="flt", layout=layout)
        frame.rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def shortened(path, values, *, ulaw=False, count=None, zero_blocks=0, version=2):
    """A SPHERE file of [sample, channel] values, in shorten's first differences."""

    def rice(number, bits):
        return "0" * (number >> bits) + "1" + f"{number % 2**bits:0{bits}b}"[:bits]

    def long(number):
        return rice(number.bit_length(), 2) + rice(number, number.bit_length())

    block = 2**22 if zero_blocks else len(values)
    bits = "".join(map(long, [8 if ulaw else 5, values.shape[1], block, 0, 0, 0]))
    for channel in () if zero_blocks else values.T:
        steps = np.diff(channel, prepend=0).tolist()
        bits += rice(1, 2) + rice(7, 3)
        bits += "".join(rice(2 * step if step >= 0 else -2 * step - 1, 8) for step in steps)
    bits += rice(8, 2) * zero_blocks + rice(4, 2)
    bits += "0" * (-len(bits) % 32)
    coding = f"{'ulaw' if ulaw else 'pcm'},embedded-shorten-v{version}.00"
    header = (
        f"NIST_1A\n   1024\nsample_count -i {count or len(values)}\nsample_rate -i 8000\n"
        f"channel_count -i {values.shape[1]}\nsample_n_bytes -i {1 if ulaw else 2}\n"
        f"sample_byte_format -s2 01\nsample_coding -s{len(coding)} {coding}\nend_head\n"
    )
    start = header.encode().ljust(1024) + b"ajkg" + bytes([version])
    path.write_bytes(start + int(bits, 2).to_bytes(len(bits) // 8))
    return path


def from_ulaw(folder, values):
    """What libsndfile makes of the µ-law codes that shorten stores as these values."""
    codes = np.where(values >= 0, 255 - values, 128 + values).astype(np.uint8)
    (raw := folder / "codes.raw").write_bytes(codes.tobytes())
    shape = {"channels": values.shape[1], "samplerate": 8000, "always_2d": True}
    return soundfile.read(raw, subtype="ULAW", **shape)[0]


SNDFILE = [
    ("a.wav", "WAV", "PCM_U8", 8000, 25, True),
    ("a.wav", "WAV", "PCM_16", 16000, 70, True),
    ("a.WAV", "WAVEX", "PCM_24", 44100, 70, True),
    ("a.wav", "WAV", "PCM_32", 96000, 70, True),
    ("a.wav", "WAV", "FLOAT", 22050, 70, True),
    ("a.wav", "WAV", "ULAW", 8000, 30, True),
    ("a.wav", "WAV", "ALAW", 8000, 30, True),
    ("a.wav", "WAV", "GSM610", 8000, 10, False),
    ("a.rf64", "RF64", "PCM_16", 16000, 70, True),
    ("a.w64", "W64", "PCM_16", 16000, 70, True),
    ("a.flac", "FLAC", "PCM_16", 48000, 70, True),
    ("a.mp3", "MP3", None, 44100, 20, False),
    ("a.ogg", "OGG", "VORBIS", 32000, 20, False),
    ("a.opus", "OGG", "OPUS", 48000, 20, False),
    ("a.aiff", "AIFF", "PCM_16", 11025, 70, True),
    ("a.au", "AU", "PCM_16", 16000, 70, True),
    ("a.sph", "NIST", "ULAW", 8000, 30, True),
    ("SA1.WAV", "NIST", "PCM_16", 16000, 70, True),
]
PYAV = [
    ("a.m4a", "aac", {"movflags": "faststart"}),
    ("a.webm", "libopus", {}),
    ("a.mka", "flac", {}),
]


@pytest.mark.parametrize(("name", "kind", "subtype", "rate", "least_db", "seekable"), SNDFILE)
def test_every_format_gives_the_same_sound(tmp_path, name, kind, subtype, rate, least_db, seekable):
    path = tmp_path / name
    soundfile.write(path, tones(rate), rate, subtype, format=kind)
    recording = AudioFile(path)
    assert (recording.info.rate, recording.seekable) == (rate, seekable)
    assert recording.info.seconds == pytest.approx(2, abs=0.05)
    assert whole(recording).dtype == np.float32
    assert snr_db(whole(recording), tones()) > least_db

    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10])
    with pytest.raises(AudioError, match=f"{name}: .*truncated"):
        whole(AudioFile(path))


@pytest.mark.parametrize(("name", "codec", "options"), PYAV)
def test_containers_give_the_same_sound_and_either_side(tmp_path, name, codec, options):
    sides = np.stack([np.zeros(96000, np.float32), tones(48000)], axis=1)
    path = encode(tmp_path / name, codec, sides, 48000, **options)
    assert snr_db(whole(AudioFile(path, 1)), tones()) > 15
    assert np.abs(whole(AudioFile(path, 0))).max() < 0.05

    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10])
    with pytest.raises(AudioError, match="truncated"):
        whole(AudioFile(path))


@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [
        *(("a.wma", "wmav2", RATE), ("a.m4b", "aac", RATE), ("a.caf", "alac", 8000)),
        *(("a.webm", "libopus", 48000), ("a.mp3", "libmp3lame", RATE), ("a.oga", "flac", RATE)),
        *(("a.wav", "g722", RATE), ("a.wav", "libmp3lame", RATE), ("a.opus", "libopus", RATE)),
        *(("a.wav", "pcm_s16le", RATE), ("a.ts", "mp2", RATE), ("a.caf", "pcm_s16be", RATE)),
    ],
)
def test_content_decides_the_format(tmp_path, put, name, codec, rate, capfd):
    path = encode(tmp_path / name, codec, tones(rate), rate)
    samples = whole(AudioFile(path))
    assert len(samples) / RATE == pytest.approx(2, abs=0.15)
    # Some codecs add a delay, which the spectrum does not show.
    spectra = [np.abs(np.fft.rfft(sound, 4 * RATE)) for sound in (samples, tones())]
    assert snr_db(*spectra) > 15
    for other in ("b.wav", "b.m4a", "b.mp3", "b.sph", "b.raw", "b"):
        assert np.array_equal(whole(AudioFile(put(other, path.read_bytes()))), samples), other
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name", ["a.mp3", "a.m4a", "a.webm"])
def test_a_title_in_another_encoding_does_no_harm(tmp_path, name):
    codec = {"a.mp3": "libmp3lame", "a.m4a": "aac", "a.webm": "libopus"}[name]
    path = encode(tmp_path / name, codec, tones(), title="caf\xe9")
    samples, content = whole(AudioFile(path)), path.read_bytes()
    assert b"caf\xc3\xa9" in content
    path.write_bytes(content.replace(b"caf\xc3\xa9", b"caf\xe9s"))
    assert np.array_equal(whole(AudioFile(path)), samples)


@pytest.mark.parametrize(
    ("magic", "speech", "noise", "rate"),
    [(b"#!AMR\n", (7, 31), 8, 8000), (b"#!AMR-WB\n", (2, 32), 9, 16000)],
)
def test_the_pauses_in_amr_keep_their_length(put, magic, speech, noise, rate):
    rng = np.random.default_rng(0)

    def frames(kind, size, count):
        return b"".join(bytes([kind << 3 | 4]) + rng.bytes(size) for _ in range(count))

    pause = frames(noise, 5, 1) + frames(15, 0, 24)
    path = put("a.amr", magic + frames(*speech, 25) + pause + frames(*speech, 25))
    before, during, after = whole(AudioFile(path), rate).reshape(3, rate // 2)
    assert before.any() and not during.any() and after.any()


def test_joined_ogg_streams_are_read_to_the_end(tmp_path, put):
    parts = [encode(tmp_path / f"{n}.opus", "libopus", tones()).read_bytes() for n in (1, 2)]
    assert AudioFile(put("a.opus", b"".join(parts))).info.seconds == pytest.approx(4, abs=0.05)


@pytest.mark.parametrize("count", [0, 100, 10**7, 2**64 - 1])
def test_an_rf64_with_a_wrong_count_of_samples_is_whole(tmp_path, count):
    soundfile.write(path := tmp_path / "a.wav", tones(), RATE, format="RF64")
    content = bytearray(path.read_bytes())
    assert int.from_bytes(content[36:44], "little") == 2 * RATE
    content[36:44] = count.to_bytes(8, "little")
    path.write_bytes(content)
    assert snr_db(whole(AudioFile(path)), tones()) > 70


@pytest.mark.skipif(sys.platform != "linux", reason="it counts descriptors as Linux lists them")
def test_no_descriptor_is_left_open(make, put):
    good, bad = make("a.wav") / "a.wav", put("a.raw", "words")
    expected = whole(AudioFile(good))
    before = set(Path("/proc/self/fd").iterdir())
    assert np.array_equal(whole(AudioFile(good)), expected)
    with pytest.raises(AudioError):
        whole(AudioFile(bad))
    assert len(set(Path("/proc/self/fd").iterdir())) <= len(before)


@pytest.mark.parametrize("loud_first", [True, False])
def test_an_mp3_without_an_index_is_read_to_its_end(tmp_path, loud_first):
    halves = [np.random.default_rng(0).normal(0, 0.2, RATE), np.zeros(4 * RATE)]
    samples = np.concatenate(halves if loud_first else halves[::-1]).astype(np.float32)
    path = encode(tmp_path / "a.mp3", "libmp3lame", samples, variable=True, write_xing="0")
    assert len(whole(AudioFile(path))) / RATE == pytest.approx(5, abs=0.15)


def test_files_that_do_not_state_their_length_are_measured(tmp_path):
    live = encode(tmp_path / "a.webm", "libopus", tones(48000), 48000, live="1")
    soundfile.write(flac := tmp_path / "a.flac", tones(), RATE)
    content = bytearray(flac.read_bytes())
    content[22:26] = bytes(4)
    flac.write_bytes(content)
    for path in (live, flac):
        assert snr_db(whole(AudioFile(path)), tones()) > 15


@pytest.mark.parametrize(
    ("riff", "data"), [(2**32 - 1, 2**32 - 1), (0x7FFFF024, 0x7FFFF000), (0, 0), (36, 0)]
)
def test_a_streamed_wav_is_not_truncated(tmp_path, riff, data):
    soundfile.write(path := tmp_path / "a.wav", tones(), RATE)
    content = bytearray(path.read_bytes())
    content[4:8], content[40:44] = riff.to_bytes(4, "little"), data.to_bytes(4, "little")
    path.write_bytes(content)
    assert snr_db(whole(AudioFile(path)), tones()) > 70


def test_shorten_is_exact_and_has_sides(tmp_path):
    values = np.random.default_rng(0).integers(-100, 100, (900, 2))
    path = shortened(tmp_path / "a.sph", values)
    assert not AudioFile(path).seekable
    assert np.array_equal(whole(AudioFile(path, 1), 8000), values[:, 1] / 32768)

    expected = from_ulaw(tmp_path, values)
    path = shortened(tmp_path / "b.sph", values, ulaw=True)
    assert np.array_equal(whole(AudioFile(path, 0), 8000), expected[:, 0])

    path.write_bytes(path.read_bytes()[:1500])
    with pytest.raises(AudioError, match="truncated"):
        whole(AudioFile(path))


@pytest.mark.parametrize("name", ["a.sph", "a.wav"])
@pytest.mark.parametrize(("ulaw", "version"), [(False, 1), (False, 2), (True, 2)])
def test_shorten_is_read_under_any_name(tmp_path, name, ulaw, version):
    values = np.random.default_rng(0).integers(-100, 100, (900, 1))
    path = shortened(tmp_path / name, values, ulaw=ulaw, version=version)
    expected = from_ulaw(tmp_path, values) if ulaw else values / 32768
    assert np.array_equal(whole(AudioFile(path), 8000), expected[:, 0])


def test_shorten_in_ulaw_is_refused_past_its_limit(tmp_path):
    path = shortened(tmp_path / "a.sph", np.zeros((9, 1), int), ulaw=True, count=50_000_000)
    with pytest.raises(AudioError, match="limit for shorten"):
        _ = AudioFile(path).info


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux is sure to limit memory")
def test_shorten_cannot_unpack_to_more_than_its_header_says(tmp_path):
    path = shortened(tmp_path / "a.sph", np.zeros((900, 1), int), ulaw=True, zero_blocks=3)
    with pytest.raises(AudioError, match="more than its header says"):
        whole(AudioFile(path))


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.ogg"])
@pytest.mark.parametrize(("rate", "channels"), [(16000, 1), (44100, 1), (11025, 2)])
def test_any_interval_is_that_part_of_the_whole(tmp_path, name, rate, channels):
    rng = np.random.default_rng(0)
    soundfile.write(path := tmp_path / name, rng.normal(0, 0.1, (9 * rate, channels)), rate)
    expected = soundfile.read(path, always_2d=True, dtype="float32")[0].mean(axis=1)
    expected = expected if rate == RATE else soxr.resample(expected, rate, RATE)
    intervals = [(0.013, 1.5), (0.5, 0.7), (0.6, 0.6), (5.0001, 6.33), (8.9, 12), (10, 11)]
    parts = AudioFile(path).read(intervals, RATE)
    for (start, end), part in zip(intervals, parts, strict=True):
        np.testing.assert_allclose(
            part, expected[round(start * RATE) : round(end * RATE)], atol=1e-5
        )


@pytest.mark.parametrize(
    ("gains", "gain"),
    [((1, 1), 1), ((1, -1), 1), ((0, 1), 0.5), ((1, -0.8), 0.9), ((0, 1, -1), 2 / 3)],
)
def test_mixing_never_cancels_speech(gains, gain):
    mixed = whole(AudioArray(np.outer(tones(), gains), RATE))
    np.testing.assert_allclose(mixed, gain * tones(), atol=1e-6)


def test_inverted_channels_are_seen_through_an_offset():
    assert (
        whole(AudioArray(np.outer(tones(), [0.1, -0.1]) + 0.4, RATE)).std() > 0.09 * tones().std()
    )


@pytest.mark.parametrize(
    "samples",
    [
        np.array([-16384, 0, 8192], np.int16),
        np.array([-(2**30), 0, 2**29], np.int32),
        np.array([64, 128, 160], np.uint8),
        [-16384, 0, 8192],
        np.array([-16384, 0, 8192], np.int32),
        np.array([16384, 32768, 40960], np.uint32),
        memoryview(np.array([-16384, 0, 8192], np.int16)),
        np.array([[-0.5, 0, 0.25]]),
        np.array([[-0.5], [0], [0.25]]),
    ],
)
def test_arrays_are_scaled(samples):
    assert whole(AudioArray(samples, RATE)).tolist() == [-0.5, 0, 0.25]


def test_24_bits_in_a_wider_type_are_scaled_wherever_they_lie():
    values = np.array([-(2**15), 1, 2**14, 2**17], np.int32)
    for samples in (values, values << 8, values.tolist()):
        assert np.array_equal(whole(AudioArray(samples, RATE)), values / 2**23)


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        *((kind(b"\0\1" * 9), RATE, "frombuffer") for kind in (bytes, bytearray, memoryview)),
        ([], RATE, "empty"),
        ([0.0, np.nan], RATE, "NaN"),
        ([0.0, 1e300], RATE, "infinite"),
        (["a"], RATE, "real numbers"),
        ([0.0], 16, "sample rate"),
        ([0.0], 16000.5, "whole number"),
    ],
)
def test_a_bad_array_names_its_cause(samples, rate, cause):
    with pytest.raises(AudioError, match=cause):
        whole(AudioArray(samples, rate))


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mp3", ".opus", ".m4a", ".webm", ".sph"])
def test_what_is_not_audio_names_its_cause(put, suffix, capfd):
    for content, cause in [(b"", "empty"), (b"<html>Not found</html>\n" * 99, "not audio")]:
        with pytest.raises(AudioError, match=f"a{suffix}: {cause}"):
            whole(AudioFile(put(f"a{suffix}", content)))
    assert capfd.readouterr().err == ""


def test_other_unusable_files_name_their_cause(tmp_path, put):
    soundfile.write(tmp_path / "none.wav", np.zeros(0), RATE)
    soundfile.write(tmp_path / "nan.wav", np.array([*tones(), np.nan]), RATE, "FLOAT")
    soundfile.write(tmp_path / "1.ogg", tones(), RATE)
    put("a.raw", bytes(range(256)) * 9)
    shortened(tmp_path / "old.sph", np.zeros((900, 1), int), ulaw=True, version=1)
    put("a.txt", "words")
    os.mkfifo(tmp_path / "pipe.wav")
    causes = {
        "none.wav": "no samples",
        "nan.wav": "NaN",
        "a.raw": "no header",
        "old.sph": "compression cannot be read.*sph2pipe",
        "a.txt": "not audio",
        "pipe.wav": "a pipe",
        "gone.wav": "no such file",
        "a\0.wav": "no such file",
    }
    for name, cause in causes.items():
        with pytest.raises(AudioError, match=cause):
            whole(AudioFile(tmp_path / name))
    with pytest.raises(AudioError, match="no such channel"):
        whole(AudioFile(tmp_path / "1.ogg", 1))


def test_damaged_files_give_samples_or_an_audio_error(tmp_path):
    rng, sound = np.random.default_rng(0), tones(seconds=0.3)
    paths = [encode(tmp_path / name, codec, sound, **options) for name, codec, options in PYAV]
    paths.append(shortened(tmp_path / "b.sph", rng.integers(-99, 99, (300, 2))))
    for name in ("a.wav", "a.flac", "a.mp3", "a.ogg", "a.aiff"):
        soundfile.write(tmp_path / name, sound, RATE)
        paths.append(tmp_path / name)
    for path in paths:
        content = np.frombuffer(path.read_bytes(), np.uint8)
        for reach in (50, 200, len(content)) * 6:
            damaged = content.copy()
            damaged[rng.integers(0, reach, 3)] = rng.integers(0, 256, 3)
            path.write_bytes(damaged.tobytes())
            with suppress(AudioError):
                [samples] = AudioFile(path).read([(0, 1)], RATE)
                assert np.isfinite(samples).all()


def test_a_long_recording_is_refused_from_its_header(tmp_path):
    soundfile.write(path := tmp_path / "a.flac", tones(), RATE)
    content = bytearray(path.read_bytes())
    content[22:26] = (7 * 3600 * RATE).to_bytes(4)
    path.write_bytes(content)
    with pytest.raises(AudioError, match="limit of 6 hours"):
        _ = AudioFile(path).info


def test_the_limit_holds_when_a_header_is_silent(tmp_path):
    soundfile.write(path := tmp_path / "a.flac", np.zeros(6 * 3600 * 1000 + 1, np.int16), 1000)
    content = bytearray(path.read_bytes())
    content[22:26] = bytes(4)  # The number of samples, which a streaming encoder leaves at 0.
    path.write_bytes(content)
    with pytest.raises(AudioError, match="longer than the limit"):
        _ = AudioFile(path).info


def test_memory_follows_the_interval_and_not_the_recording(tmp_path):
    with soundfile.SoundFile(path := tmp_path / "a.flac", "w", 8000, 2) as file:
        for _ in range(20):
            file.write(np.zeros((60 * 8000, 2), np.int16))
    tracemalloc.start()
    total = sum(map(len, AudioFile(path).read([(at, at + 10) for at in range(0, 1200, 10)], RATE)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 1200 * RATE
    assert peak < 8e6 < 4 * total / 8


@pytest.mark.parametrize("suffix", [".m4a", ".mp3", ".wav", ".wma", ".m3u8", ".ffconcat", ""])
def test_a_playlist_opens_no_other_file_and_no_url(tmp_path, put, suffix, monkeypatch):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "other.aac", "aac", tones())
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/other.aac"
        for target in ("other.aac", url):
            hls = f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{target}\n#EXT-X-ENDLIST\n"
            for playlist in (f"ffconcat version 1.0\nfile {target}\n", hls):
                with pytest.raises(AudioError, match="not audio"):
                    whole(AudioFile(put(f"a{suffix}", playlist)))
        with pytest.raises(AudioError, match="no such file"):
            whole(AudioFile(url))
        with pytest.raises(BlockingIOError):
            server.accept()


def test_the_digest_follows_content_and_side_but_not_place(make, monkeypatch):
    root = make("a.sph", "b.wav", "c.wav")
    monkeypatch.chdir(root)
    before = AudioFile("b.wav").digest
    Path("b.wav").rename("é 話.wav")
    moved = pickle.loads(pickle.dumps(AudioFile("é 話.wav")))
    monkeypatch.chdir(root.parent)
    assert moved == AudioFile(root / "é 話.wav")
    assert moved.digest == before == AudioFile(moved.path, 0).digest
    others = [
        AudioFile(root / "c.wav"),
        *(AudioFile(root / "a.sph", side) for side in (None, 0, 1)),
    ]
    assert len({before, *(other.digest for other in others)}) == 5


def test_audio_is_known_by_its_suffix():
    assert all(map(is_audio, ["a.WAV", "a b.Flac", Path("x/a.m4a")]))
    assert not any(map(is_audio, ["._a.wav", ".DS_Store", "a.trans.txt", "wav"]))
