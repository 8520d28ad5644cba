"""Checks of the steps that find who speaks when."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations_with_replacement
from numbers import Integral
from typing import Any

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.hashing import rng_for
from spkframe.audio import AudioArray
from spkframe.data.arrays import Arrays, Floats, Ints
from spkframe.data.frames import Audio
from spkframe.engine.pipeline.diarization.sides import for_rule
from spkframe.numerics import unit
from spkframe.plugin.diarization import (
    Clusterer,
    EmbeddedSpeech,
    Routing,
    Segmenter,
    Stretches,
    TwoChannelRule,
)
from spkframe.testing.fixtures import RATE, ToyVoice
from spkframe.testing.rig import (
    locked,
    require,
    require_array,
    require_close,
    require_equal,
    require_times,
    require_type,
    rule,
)

_SLACK_SECONDS = 0.05
"""A stretch may pass the audio's ends by a frame or so."""
_DIMENSIONS = 32


def check_two_channel_rule(step: TwoChannelRule) -> None:
    first_voice = np.pad(ToyVoice(0, 0, 3).samples, (0, 5 * RATE))
    second_voice = np.pad(ToyVoice(1, 0, 3).samples, (4 * RATE, RATE))
    silence = np.zeros_like(first_voice)
    with rule("shapes, on a call"):
        first = _routed(step, first_voice, second_voice)
    if "amounts" in first:
        with rule("speech_amounts() is greater for the side that speaks in the intervals"):
            require(first["amounts"][0] > first["amounts"][1], f"it gave {first['amounts']}")
    hard = {
        "stereo": (first_voice + second_voice, 0.8 * (first_voice + second_voice)),
        "two microphones": (first_voice + 0.3 * second_voice, second_voice + 0.3 * first_voice),
        "an echo on one side": (first_voice + 0.5 * np.roll(second_voice, 800), second_voice),
        "a silent channel": (first_voice, silence),
        "silence": (silence, silence),
        "a tenth of a second": (first_voice[: RATE // 10], first_voice[RATE : RATE + RATE // 10]),
    }
    for name, (left, right) in hard.items():
        with rule(f"{name} gives finite values, None, or AudioError"), suppress(AudioError):
            _routed(step, left, right)
    with rule("the same input gives the same output, whatever came between"):
        require_equal(_routed(step, first_voice, second_voice), first)


def _routed(step: TwoChannelRule, left: Floats, right: Floats) -> Arrays:
    """All that the rule gives for these samples. The amounts of speech are of the first half."""
    channels = for_rule([AudioArray(left, RATE), AudioArray(right, RATE)])
    halves = np.array([[0, 0.5], [0.5, 1]]) * channels.seconds
    answers: dict[str, Any] = {}
    if (amounts := step.speech_amounts(channels, halves[:1])) is not None:
        require_array("speech_amounts()", amounts, {"channel": 2})
        require((amounts >= 0).all(), "an amount of speech is negative")
        answers["amounts"] = amounts
    if (routing := step.route(channels)) is None:
        return answers
    require_type("route()", routing, Routing)
    answers["apart"] = routing.apart
    times = np.arange(len(left)) / RATE
    for channel in (0, 1):
        gains = routing.gains(channel, times)
        require_array("gains()", gains, {"sample": len(times)})
        answers[f"gains of channel {channel}"] = gains
    if routing.different_people is not None:
        require(not routing.apart, "different_people is only for channels that are not apart")
        different = routing.different_people(halves)
        require_array("different_people()", different, {"stretch": 2, "other stretch": 2}, np.bool_)
        require((different == different.T).all(), "different_people() is not symmetric")
        answers["different people"] = different
    return answers


def check_segmenter(step: Segmenter) -> None:
    talk = np.concatenate([ToyVoice(who, 0, 4).samples for who in (0, 1, 0)])
    usual = _marked(talk, [(0.2, 3.9), (4.1, 4.5), (5, 12)])
    with rule("shapes, with the input left unchanged"):
        first = _segmented(step, usual)
        # A network may rightly hear no speech in these sounds.
        require(len(first["times"]) or step.needs_network, "ordinary input gave no stretches")
    hard = {
        "very little speech": _marked(talk[: 3 * RATE], [(1, 1.03)]),
        "a tenth of a second": _marked(talk[: RATE // 10], [(0, 0.1)]),
        "digital silence within speech": _marked(np.pad(talk[:RATE], (0, 3 * RATE)), [(0, 4)]),
    }
    if step.oracle:
        hard["overlapping turns"] = _marked(talk, [(0, 6), (2, 3), (5, 12)])
        hard["a minute without turns"] = _marked(talk, [])
    for name, audio in hard.items():
        with rule(f"{name} gives stretches within the audio, or none"):
            _segmented(step, audio)
    with rule("the same input gives the same output, whatever came between"):
        require_equal(_segmented(step, usual), first)


def _marked(samples: Floats, speech: Sequence[tuple[float, float]]) -> Audio:
    """As a speech detector would give it."""
    marks = np.array(speech, float).reshape(-1, 2)
    quality = {"seconds": float(np.diff(marks).sum()), "bandwidth": 8000, "snr": 30, "clipping": 0}
    return locked(Audio(samples, RATE, marks, quality))


def _segmented(step: Segmenter, audio: Audio) -> Arrays:
    stretches = step.segment(audio)
    require_type("segment()", stretches, Stretches)
    times, links = stretches.times, stretches.links
    if not len(times):
        return {"times": np.empty((0, 2))}
    require_times(times, "stretch", len(times))
    require((np.diff(times) > 0).all(), "a stretch does not end after it starts")
    inside = (times > -_SLACK_SECONDS) & (times < audio.seconds + _SLACK_SECONDS)
    require(inside.all(), f"times must be seconds, from 0 to {audio.seconds:g} here")
    if links is None:
        return {"times": times}
    require_array("links", links, {"stretch": len(times), "other stretch": len(times)})
    require(np.abs(links).max() <= 1, "links must be from -1 to 1")
    with rule("links are symmetric"):
        require_close(links, links.T)
    return {"times": times, "links": links}


def check_clusterer(step: Clusterer) -> None:
    people = np.repeat([0, 1, 2, 1, 0, 2], 5)
    usual = _speech(_vectors(people), 1.5)
    few = _vectors(np.array([0, 0, 1, 1, 2, 0]))
    with rule("shapes, with the input left unchanged"):
        first = _clustered(step, usual, 1, len(usual))
    for name, speech in {"stretches": usual, "clips": _as_clips(usual)}.items():
        with rule(f"given their number, it tells three very different voices apart in {name}"):
            labels = _clustered(step, speech, 3, 3)
            require(len(set(zip(labels, people, strict=True))) == 3, f"it gave {labels}")
    hard = {
        "six items": _speech(few, 1.5),
        "clips, which have no times or links": _as_clips(_speech(few, 4)),
        "two items": _speech(few[1:3], 1.5),
        "identical vectors": _speech(few[[0] * 4], 1.5),
        "items with no seconds": _speech(few[:4], 0),
        "some items with no seconds": _speech(few[:4], np.array([0, 3, 0, 0.1])),
        "scores with no threshold": replace(_speech(few[:4], 1.5), threshold=None),
        "a cautious answer": replace(_speech(few[:4], 1.5), cautious=True),
    }
    for name, speech in hard.items():
        for fewest, most in combinations_with_replacement(range(1, len(speech) + 1), 2):
            with rule(f"it keeps to fewest={fewest} and most={most} with {name}"):
                _clustered(step, speech, fewest, most)
    with rule("without scores, it gives labels or SpkframeError"), suppress(SpkframeError):
        _clustered(step, replace(usual, scores=None, threshold=None), 1, len(usual))
    with rule("the same input gives the same output, whatever came between"):
        require_equal({"labels": _clustered(step, usual, 1, len(usual))}, {"labels": first})


def _vectors(people: Ints) -> Floats:
    """[item, dimension] with a cosine near 0.9 for one person, and near 0 for two."""
    noise = rng_for("conformance").normal(0, 0.06, (len(people), _DIMENSIONS))
    return unit(np.eye(_DIMENSIONS)[people] + noise).astype(np.float32)


def _speech(vectors: Floats, seconds: Floats | float) -> EmbeddedSpeech:
    """Stretches that follow each other, with no links."""
    from scipy.sparse import csr_array

    def scores(groups: Sequence[Ints]) -> Floats:
        means = unit(np.array([vectors[rows].mean(axis=0) for rows in groups]))
        return 20 * (means @ means.T - 0.5)

    count = len(vectors)
    times = 4.0 * (np.arange(count)[:, None] + [0, 1])
    links = csr_array(np.zeros((count, count), np.float32))
    lengths = np.zeros(count) + seconds
    return locked(EmbeddedSpeech(vectors, lengths, times, links, scores=scores, threshold=0.0))


def _as_clips(speech: EmbeddedSpeech) -> EmbeddedSpeech:
    return replace(speech, times=None, links=None)


def _clustered(step: Clusterer, speech: EmbeddedSpeech, fewest: int, most: int) -> Ints:
    labels = step.cluster(speech, fewest, most)
    require_array("labels", labels, {"item": len(speech)}, np.integer)
    count = len(np.unique(labels))
    require(fewest <= count <= most, f"it gave {count} different labels")
    other = step.next_best_count(speech, labels) if fewest < most else None
    if other is not None:
        require(
            isinstance(other, Integral) and other != count and 1 <= other <= len(speech),
            f"next_best_count() must give another possible count than {count}, not {other!r}",
        )
    return labels
