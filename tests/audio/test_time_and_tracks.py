"""Each file is made from one known noise, which is then looked for where a player would play it."""

import tracemalloc
from fractions import Fraction

import av
import numpy as np
import pytest
import soxr

from spkframe.audio import AudioFile
from spkframe.plugin import AudioError

RATE = 16000
CODECS = {"mp4": "aac", "m4a": "aac", "mkv": "flac", "ts": "mp2", "webm": "libopus"}
CODECS |= {"opus": "libopus", "mp3": "libmp3lame", "aac": "aac", "flac": "flac", "ac3": "ac3"}


def noise(seed=0, seconds=6):
    narrow = np.random.default_rng(seed).normal(0, 0.1, seconds * 4000).astype(np.float32)
    return soxr.resample(narrow, 4000, RATE)


NOISE = noise()


def track(sound=NOISE, rate=48000, layout="mono", clock=lambda time: time, codec=None):
    """`clock` gives a packet's timestamp from its time in the sound."""
    return soxr.resample(sound, RATE, rate), rate, layout, clock, codec


def write(path, *tracks, picture=None, **options):
    """`picture` is when a video of 12 s starts."""
    with av.open(str(path), "w", options=options) as container:
        timed = []
        if picture is not None:
            video = container.add_stream("libvpx" if path.suffix == ".webm" else "mpeg4", rate=5)
            video.codec_context.width = video.codec_context.height = 16
        streams = [
            container.add_stream(codec or CODECS[path.suffix[1:]], rate=rate, layout=layout)
            for _, rate, layout, _, codec in tracks
        ]
        container.start_encoding()
        if picture is not None:
            for index in range(60):
                frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), format="rgb24")
                frame.pts, frame.time_base = picture * 5 + index, Fraction(1, 5)
                timed += [(picture + index / 5, packet) for packet in video.encode(frame)]
        for stream, (sound, rate, layout, clock, _) in zip(streams, tracks, strict=True):
            values = sound.repeat(stream.codec_context.layout.nb_channels)[None]
            frame = av.AudioFrame.from_ndarray(values, format="flt", layout=layout)
            frame.rate, frame.pts = rate, 0
            for packet in [*stream.encode(frame), *stream.encode(None)]:
                time = float(packet.pts * packet.time_base)
                packet.pts = round(clock(time) / packet.time_base)
                packet.dts = packet.pts
                timed.append((clock(time), packet))
        container.mux([packet for _, packet in sorted(timed, key=lambda pair: pair[0])])
    return path


def restamp(path, clock):
    """A live Matroska file with a cluster for each packet, at times that no muxer would write."""
    write(path, track(codec="libopus"), live="1", cluster_size_limit="1", write_crc32="0")
    head, *clusters = path.read_bytes().split(marker := b"\x1f\x43\xb6\x75")
    for cluster in clusters:
        body = cluster[9 - cluster[0].bit_length() :]
        width = body[1] & 0x7F
        time = clock(int.from_bytes(body[2 : 2 + width]) / 1000) + 100
        body = b"\xe7\x88" + round(time * 1000).to_bytes(8) + body[2 + width :]
        head += marker + (1 << 56 | len(body)).to_bytes(8) + body
    path.write_bytes(head)
    return path


def whole(path):
    recording = AudioFile(path)
    [samples] = recording.read([(0, recording.info.seconds)], RATE)
    return samples


def find(samples, second, sound=NOISE):
    """When that second of the sound is heard, and how like it is."""
    part, size = sound[second * RATE :][: RATE // 2], 1 << 18
    products = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(part, size).conj())
    heard = samples[(at := products.argmax()) :][: len(part)]
    return at / RATE, products[at] / np.linalg.norm(part) / np.linalg.norm(heard)


def assert_heard(path, at_1, at_5, within=0.03):
    samples = whole(path)
    times, likeness = zip(find(samples, 1), find(samples, 5), strict=True)
    assert times == pytest.approx((at_1, at_5), abs=within)
    assert min(likeness) > 0.9
    for start, end in [(3.05, 3.3), (5, 5.5)]:
        [part] = AudioFile(path).read([(start, end)], RATE)
        np.testing.assert_allclose(
            part, samples[round(start * RATE) : round(end * RATE)], atol=1e-5
        )


@pytest.mark.parametrize("kind", ["mp4", "mkv", "ts", "webm"])
@pytest.mark.parametrize("zero", [0, 500])
def test_late_sound_keeps_the_time_of_the_picture(tmp_path, kind, zero, caplog):
    path = write(tmp_path / f"a.{kind}", track(clock=lambda t: t + zero + 3), picture=zero)
    assert_heard(path, 4, 8)
    assert not caplog.messages


@pytest.mark.parametrize("kind", ["mp4", "mkv", "ts", "webm", "opus"])
def test_a_gap_keeps_its_length(tmp_path, kind):
    path = write(tmp_path / f"a.{kind}", track(clock=lambda t: t + 2 * (t > 3)))
    assert_heard(path, 1, 7)
    assert float(AudioFile(path).info.loss.split()[0]) == pytest.approx(2, abs=0.03)


def test_an_edit_list_cuts_the_start(tmp_path):
    assert_heard(write(tmp_path / "a.mp4", track(clock=lambda t: t - 0.5)), 0.5, 4.5, 0.001)


@pytest.mark.parametrize(
    ("clock", "at_5", "loses"),
    [
        pytest.param(lambda t: t + 0.08 * np.sin(t * 77), 5, False, id="jitter"),
        pytest.param(lambda t: t + 900 * (3 < t < 3.05), 5, False, id="stray"),
        pytest.param(lambda t: t + 1e7 * (t > 3), 5, False, id="absurd"),
        pytest.param(lambda t: t % 3, 5, False, id="restart"),
        pytest.param(lambda t: t - 50 * (2 < t < 4), 5, False, id="back and forth"),
        pytest.param(lambda t: 0, 5, False, id="stopped"),
        pytest.param(lambda t: t - 0.3 * (t > 3), 4.7, True, id="overlap"),
    ],
)
def test_odd_timestamps(tmp_path, clock, at_5, loses):
    path = restamp(tmp_path / "a.mkv", clock)
    assert_heard(path, 1, at_5, within=0.04)
    assert bool(AudioFile(path).info.loss) == loses


def test_gaps_take_no_memory_and_count_towards_the_limit(tmp_path):
    path = write(tmp_path / "a.mkv", track(rate=RATE, clock=lambda t: t + 3000 * (t > 3)))
    tracemalloc.start()
    [part] = AudioFile(path).read([(3005, 3006)], RATE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(part, NOISE[5 * RATE :], atol=1e-3)
    assert peak < 8e6
    path = write(tmp_path / "b.mkv", track(codec="aac", clock=lambda t: t + 3000 * int(2 * t)))
    with pytest.raises(AudioError, match="limit of 6 hours"):
        _ = AudioFile(path).info


@pytest.mark.parametrize("kind", ["m4a", "mp3", "aac", "ac3", "flac", "opus", "ts"])
@pytest.mark.parametrize("junk", [bytes(2000), np.random.default_rng(0).bytes(2000)], ids=len)
def test_damage_keeps_the_clock_and_is_told_once(tmp_path, kind, junk, caplog):
    path = write(tmp_path / f"a.{kind}", track())
    clean = whole(path)
    assert not caplog.messages
    content = bytearray(path.read_bytes())
    middle = len(content) // 2
    content[middle : middle + len(junk)] = junk
    path.write_bytes(content)
    assert_heard(path, find(clean, 1)[0], find(clean, 5)[0])
    [message] = caplog.messages
    told = float(message.removeprefix(f"Warning: {path}: ").split()[0])
    silent = np.count_nonzero(np.abs(whole(path)) < 1e-6) / RATE
    assert told == pytest.approx(silent, abs=0.07)


@pytest.mark.parametrize("kind", ["mp3", "aac", "ac3", "flac", "opus", "ts"])
@pytest.mark.parametrize("layouts", [("mono", "stereo"), ("stereo", "mono")])
def test_a_change_of_rate_and_channels_loses_nothing(tmp_path, put, kind, layouts):
    rates = 48000, 24000 if kind == "opus" else 32000
    halves = map(track, np.split(NOISE, 2), rates, layouts)
    content = b"".join(write(tmp_path / f"half.{kind}", half).read_bytes() for half in halves)
    path = put(f"a.{kind}", content)
    assert_heard(path, 1, 5, within=0.1)  # Each half has its encoder's delay.
    assert whole(path)[4 * RATE : 5 * RATE].std() == pytest.approx(NOISE.std(), rel=0.1)


@pytest.mark.parametrize("kind", ["mp4", "mkv", "ts"])
def test_every_track_is_heard_at_its_time(tmp_path, kind):
    other = noise(1, seconds=3)
    second = track(other, 32000, "stereo", lambda t: t + 7)
    path = write(tmp_path / f"a.{kind}", track(), second, picture=0)
    assert_heard(path, 1, 5)
    assert find(whole(path), 2, other) == pytest.approx((9, 1), abs=0.05)
    assert AudioFile(path).info.channels == 3


@pytest.mark.parametrize("lag", [-0.02, 0.001, 0.02])
def test_a_copy_that_is_a_little_off_adds_no_echo(tmp_path, lag):
    tracks = track(clock=lambda t: t + 1), track(clock=lambda t: t + 1 + lag)
    samples = whole(write(tmp_path / "a.mkv", *tracks, picture=0))
    np.testing.assert_allclose(samples[3 * RATE : 6 * RATE], NOISE[2 * RATE : 5 * RATE], atol=1e-3)


def test_a_track_with_no_decoder_is_named_and_the_other_heard(tmp_path):
    path = write(tmp_path / "a.mkv", track(noise(1), codec="ac3"), track(), write_crc32="0")
    path.write_bytes(path.read_bytes().replace(b"A_AC3", b"A_XYZ"))
    assert_heard(path, 1, 5)
    assert "sound track 1 cannot be decoded" in AudioFile(path).info.loss


@pytest.mark.parametrize("kind", ["mp4", "mkv", "webm", "opus", "flac", "mp3"])
def test_a_file_that_is_cut_short_is_named(tmp_path, kind):
    options = {"mp4": {"movflags": "faststart"}}.get(kind, {})
    picture = 0 if kind in ("mp4", "mkv", "webm") else None
    late = track(clock=lambda t: t + 3 * (picture == 0))
    path = write(tmp_path / f"a.{kind}", late, picture=picture, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    with pytest.raises(AudioError, match="truncated"):
        whole(path)
