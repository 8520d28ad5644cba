"""Adding recordings to a library's speakers. One bad recording stops no other."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe._utils.hashing import digest
from spkframe.data.excerpts import Span
from spkframe.data.frames import Frames
from spkframe.engine.workers import Workers
from spkframe.library.contents import Contents, Member, Source
from spkframe.library.hearing import Band, Heard, hear, take_of
from spkframe.library.method import TEST_SECONDS, Method
from spkframe.library.recognizer import Features, Recognizer
from spkframe.library.results import Enrolment
from spkframe.library.screening import FRAME_SECONDS

MAX_RECORDING_MINUTES = 30
"""Of speech taken from one recording. More improves no model, and would make memory follow it."""

Spans = tuple[Span, ...]
"""One speaker's parts of one recording, in order."""


@dataclass(frozen=True, eq=False)
class _Extracted:
    source: Source
    features: dict[Band, list[Features]]
    """For each take."""
    probes: dict[Band, list[Features]]


def add(
    contents: Contents, recordings: Sequence[tuple[str, Spans]], workers: Workers
) -> tuple[Contents, Enrolment]:
    members, errors, repeated = dict(contents.members), [], []
    owners = {each.digest: name for name, member in members.items() for each in member.sources}
    fresh: list[tuple[str, Spans]] = []
    for name, spans in recordings:
        try:
            key = _digest(spans)
            if (owner := owners.get(key)) is None:
                owners[key] = name
                fresh.append((name, spans))
            elif owner == name:
                repeated.append(str(spans[0].recording))
            else:
                raise AudioError(
                    f"{spans[0].recording}: the same recording is enrolled as '{owner}', so it "
                    f"was not added to '{name}'. Remove the speaker who is wrong."
                )
        except AudioError as error:
            errors.append(str(error))

    found: dict[str, list[_Extracted]] = defaultdict(list)
    results = workers.map(partial(_extract, contents.method), [s for _, s in fresh], "Reading")
    for (name, _), result in zip(fresh, results, strict=True):
        if isinstance(result, str):
            errors.append(result)
        else:
            found[name].append(result)

    def extend(name: str) -> Member | str:
        try:
            return _extended(contents.method, members.get(name), found[name])
        except AudioError as error:
            return f"'{name}' could not be enrolled: {error}"

    added = {}
    for name, member in zip(found, workers.map(extend, list(found), "Enrolling"), strict=True):
        if isinstance(member, str):
            errors.append(member)
        else:
            members[name], added[name] = member, len(found[name])
    changed = contents.with_members(members) if added else contents
    return changed, Enrolment(added, tuple(repeated), tuple(errors))


def _digest(spans: Spans) -> str:
    return digest(spans[0].recording.digest, [(span.start, span.stop) for span in spans])


def _extract(method: Method, spans: Spans) -> _Extracted | str:
    """A message, if the recording is unusable."""
    features: dict[Band, list[Features]] = defaultdict(list)
    probes: dict[Band, list[Features]] = defaultdict(list)
    seconds: dict[Band, float] = {"wide": 0.0, "narrow": 0.0}
    try:
        for heard in hear(spans, method.rate):
            for band in method.bands_for(heard.band):
                recognizer = method.recognizers[band]
                features[band].append(recognizer.features(heard.take, "enroll"))
                probes[band] = probes[band] or _probes(recognizer, heard, method.probes)
            seconds[heard.band] += heard.seconds
            if sum(seconds.values()) > 60 * MAX_RECORDING_MINUTES:
                break
    except AudioError as error:
        prefix = f"{spans[0].recording}: "
        return prefix + str(error).removeprefix(prefix)
    source = Source(_digest(spans), sum(seconds.values()), seconds["wide"])
    return _Extracted(source, features, probes)


def _probes(recognizer: Recognizer, heard: Heard, most: int) -> list[Features]:
    """Test-sized pieces from all over the take, without those that are mostly pauses."""
    audio, found = heard.take.audio, []
    count = max(1, int(audio.seconds / TEST_SECONDS))
    frames, size = round(TEST_SECONDS / FRAME_SECONDS), round(TEST_SECONDS * audio.rate)
    speech = np.array([heard.speech[i * frames :][:frames].sum() for i in range(count)])
    usable = np.flatnonzero(speech >= speech.max() / 2)
    for index in usable[:: -(-len(usable) // most)]:
        with suppress(AudioError):
            take = take_of(audio.samples[index * size :][:size], audio.rate)
            found.append(recognizer.features(take, "test"))
    return found


def _extended(method: Method, member: Member | None, new: Sequence[_Extracted]) -> Member:
    member = member or Member((), {})
    voices = dict(member.voices)
    for band, recognizer in method.recognizers.items():
        takes = [take for each in new for take in each.features[band]]
        probes = [probe for each in new for probe in each.probes[band]]
        if takes:
            if band in voices:
                takes, probes = [voices[band].features, *takes], [*voices[band].probes, *probes]
            features = [_in_sequence(parts) for parts in zip(*takes, strict=True)]
            chosen = np.linspace(0, len(probes) - 1, min(method.probes, len(probes)), dtype=int)
            voices[band] = recognizer.voice(features, [probes[index] for index in chosen])
    return Member((*member.sources, *(each.source for each in new)), voices)


def _in_sequence(parts: Sequence[Frames]) -> Frames:
    """The parts as one excerpt, whose times and takes count on from one part to the next."""
    laid, seconds, takes = [], 0.0, 0
    for part in parts:
        numbers = part.takes - part.takes[0] + takes
        laid.append(replace(part, times=part.times + seconds, takes=numbers))
        seconds, takes = float(laid[-1].times[-1, 1]), int(numbers[-1]) + 1
    return Frames.join(laid)
