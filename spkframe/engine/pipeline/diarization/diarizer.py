"""From a recording to each person's turns, by a system's segmenter, frontend and clusterer."""

import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import pairwise
from numbers import Integral
from typing import NamedTuple

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.hashing import digest
from spkframe._utils.text import visible
from spkframe.data.arrays import Floats, Ints
from spkframe.data.intervals import merged, overlapped, without
from spkframe.data.options import option_types
from spkframe.data.recording import Recording, Turn
from spkframe.engine.execution.keys import step_key, system_key
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.diarization.embeddings import SpanEmbedder
from spkframe.engine.pipeline.diarization.sides import Side, sides
from spkframe.engine.pipeline.diarization.stretches import EmbeddedStretches, StretchFinder
from spkframe.engine.pipeline.enrolled import EnrolledSystem
from spkframe.numerics import unit
from spkframe.plugin.diarization import Clusterer, EmbeddedSpeech, Segmenter, TwoChannelRule
from spkframe.plugin.pretrained import NetworkName
from spkframe.plugin.registry import usual_detector, usual_step
from spkframe.plugin.steps import SpeechDetector
from spkframe.plugin.system import System, calibrator

BRIDGED_SECONDS = 0.5
"""A shorter pause between two stretches of one voice is part of the turn."""
SHORTEST_SPLIT_SECONDS = 8.0
"""In `identify` and `enroll`, a shorter recording always counts as one voice."""
FINER_VOICE_SECONDS = 2.0
"""A voice that only a grouping without caution finds is left out if it speaks less."""
LEAST_EMBEDDED_SHARE = 0.5
"""Of the speech. If the system embeds less, the answer says that it cannot be trusted."""

Intervals = Sequence[tuple[float, float]]
"""(start, end) in seconds, in order."""
Grouping = list[Intervals]
"""Where each person of a recording speaks alone, the main one first."""


class SpeakerCount(NamedTuple):
    """How many people there may be."""

    fewest: int = 1
    most: float = math.inf

    @classmethod
    def of(cls, speakers: object) -> "SpeakerCount":
        """From None, a number, or a pair (fewest, most)."""
        if speakers is None:
            return cls()
        bounds = speakers if isinstance(speakers, tuple | list) else (speakers, speakers)
        if len(bounds) != 2 or not all(
            isinstance(each, Integral) and int(each) > 0 for each in bounds
        ):
            raise SpkframeError(f"The number of speakers must be 1 or more, not {speakers!r}.")
        if bounds[0] > bounds[1]:
            raise SpkframeError(f"Give the fewest speakers first: {bounds[1]}, then {bounds[0]}.")
        return cls(int(bounds[0]), int(bounds[1]))


ANY_NUMBER = SpeakerCount()


@dataclass(frozen=True)
class Voice:
    turns: Intervals
    alone: Intervals
    """The turns without the time in which someone else speaks on the same side."""
    channel: int | None = None

    @property
    def seconds(self) -> float:
        """Of speaking alone."""
        return sum(end - start for start, end in self.alone)

    def sampled(self, most_seconds: float) -> Intervals:
        """`alone` or, if that is too long, parts from all over it."""
        if self.seconds <= most_seconds:
            return self.alone
        parts = [
            part
            for start, end in self.alone
            for part in pairwise(np.linspace(start, end, int(end - start) // 8 + 2).tolist())
        ]
        count = math.ceil(len(parts) * most_seconds / self.seconds)
        return [parts[index] for index in np.linspace(0, len(parts) - 1, count, dtype=int)]


@dataclass(frozen=True)
class Voices:
    voices: Sequence[Voice]
    """In the order in which they first speak."""
    next_best_count: int | None = None
    """Another number of people that is nearly as likely."""
    cause: str = ""
    """Why there are no voices, if so."""
    warning: str = ""
    """A sentence, if the system embedded too little of the speech to tell voices apart."""


@dataclass(frozen=True, eq=False)
class Diarizer:
    """`embed` does the slow part for each side, and `voices` sorts its stretches."""

    embedder: EnrolledSystem
    """A system that gives embeddings."""
    segmenter: Segmenter
    clusterer: Clusterer
    two_channel_rule: TwoChannelRule
    cautious: bool = False

    @classmethod
    def of(cls, embedder: EnrolledSystem, system: System, *, cautious: bool = False) -> "Diarizer":
        """With the steps that `system` names, or else the usual ones."""
        # The scores of a system without networks must not depend on which are on the machine.
        networks = not cautious or _has_network(system)
        segmenter = system.segmenter or usual_step(Segmenter, networks=networks)
        clusterer = system.clusterer or usual_step(Clusterer)
        rule = system.two_channel_rule or usual_step(TwoChannelRule)
        return cls(embedder, segmenter, clusterer, rule, cautious)

    @cached_property
    def _embedders(self) -> list[SpanEmbedder]:
        return SpanEmbedder.all_of(self.embedder)

    @cached_property
    def _detector(self) -> SpeechDetector:
        steps = self._embedders[0].chains[0].steps
        return next((s for s in steps if isinstance(s, SpeechDetector)), None) or usual_detector()

    @property
    def embedding_key(self) -> str:
        """Covers all that `embed` depends on, besides the audio."""
        keys = [chain.keys[-1] for each in self._embedders for chain in each.chains]
        steps = (self.two_channel_rule, self.segmenter, self._detector)
        return digest(keys, [step_key(step) for step in steps])

    @property
    def key(self) -> str:
        """Covers all that `voices` depends on too."""
        scoring = system_key(self.embedder.system)
        return digest(self.embedding_key, scoring, step_key(self.clusterer), self.cautious)

    def embed(
        self, side: Side, workers: Workers, true_turns: Floats | None = None
    ) -> EmbeddedStretches:
        """Only an oracle sees `true_turns` [turn, 2] s."""
        if self.segmenter.oracle and true_turns is None:
            raise oracle_outside_recipe(self.segmenter)
        turns = true_turns if self.segmenter.oracle else None
        return StretchFinder(self._embedders, self._detector, self.segmenter, side, turns)(workers)

    def voices(
        self, embedded: Sequence[EmbeddedStretches], count: SpeakerCount = ANY_NUMBER
    ) -> Voices:
        """`count` is of all sides together. With too little speech, there may be fewer."""
        if not (spoken := [each for each in embedded if len(each.times)]):
            return Voices((), cause=embedded[0].cause)
        speeches = [self._speech(each) for each in spoken]
        bounds = [count if len(spoken) == 1 else ANY_NUMBER] * len(spoken)
        labels = [*map(partial(clustered, self.clusterer), speeches, bounds)]
        sizes = [max(len(np.unique(each)), 1) for each in labels]
        if len(spoken) == 2 and (total := int(np.clip(sum(sizes), *count))) != sum(sizes):
            # The side with fewer voices keeps them if it can, and the other has the rest.
            fewer = max(1, min(*sizes, total // 2))
            sizes = [fewer, max(total - fewer, 1)][:: 1 if sizes[0] <= sizes[1] else -1]
            exact = [SpeakerCount(size, size) for size in sizes]
            labels = [*map(partial(clustered, self.clusterer), speeches, exact)]
        found = [voice for each in zip(spoken, labels, strict=True) for voice in _voices(*each)]
        found.sort(key=lambda voice: voice.turns[0])
        if count.most > 1 and (warning := self._embedding_warning(spoken)):
            return Voices(found, warning=warning)
        for speech, own, size in zip(speeches, labels, sizes, strict=True):
            if count.fewest < count.most and len(speech) > 1 and not self.cautious:
                other = self.clusterer.next_best_count(speech, own)
                if other and count.fewest <= len(found) - size + other <= count.most:
                    return Voices(found, len(found) - size + other)
        return Voices(found)

    def diarize(
        self, recording: Recording, workers: Workers, count: SpeakerCount = ANY_NUMBER
    ) -> tuple[list[Side], Voices]:
        """The sides that were diarized apart, and their voices."""
        apart = sides(recording, self.two_channel_rule) if count.most > 1 else [Side(recording)]
        return apart, self.voices([self.embed(side, workers) for side in apart], count)

    def distinct_voices(
        self, recording: Recording, workers: Workers, *, with_finer: bool = False
    ) -> list[Grouping]:
        """One grouping, in which a lone voice gets all the recording.

        `with_finer` adds the grouping that is found without caution, if that has more voices.
        """
        whole: Grouping = [[(0.0, recording.info.seconds)]]
        if recording.info.seconds < SHORTEST_SPLIT_SECONDS:
            return [whole]
        side = self.embed(Side(recording), workers)
        heard = self.voices([side])
        if heard.warning:
            _note_once(f"Note: several voices in a recording may go unnoticed. {heard.warning}")
        grouping = _as_grouping(heard.voices)
        groupings = [grouping if len(grouping) > 1 else whole]
        if with_finer and grouping:
            speech = replace(self._speech(side), cautious=False)
            voices = _voices(side, clustered(self.clusterer, speech, ANY_NUMBER))
            finer = _as_grouping(
                [voice for voice in voices if voice.seconds >= FINER_VOICE_SECONDS]
            )
            if len(finer) > len(grouping):
                groupings.append(finer)
        return groupings

    def _embedding_warning(self, spoken: Sequence[EmbeddedStretches]) -> str:
        lengths = [np.diff(each.times) for each in spoken]
        embedded = sum(own[each.embedded].sum() for own, each in zip(lengths, spoken, strict=True))
        share = embedded / sum(own.sum() for own in lengths)
        # A lone stretch is one voice, with or without an embedding.
        if share >= LEAST_EMBEDDED_SHARE or max(map(len, lengths)) == 1:
            return ""
        amount = f"only {share:.0%}" if share else "none"
        return (
            f"The system could embed {amount} of the speech, so the number of speakers is unknown. "
            f"It may need longer stretches: see `spkframe plugins {self.segmenter.name}`."
        )

    def _speech(self, side: EmbeddedStretches) -> EmbeddedSpeech:
        from scipy.sparse import csr_array

        size, (one, other), rows = len(side.times), side.links[:, :2].astype(int).T, side.embedded
        upper = csr_array((side.links[:, 2].astype(np.float32), (one, other)), (size, size))
        step = calibrator(self.embedder.system)
        return EmbeddedSpeech(
            side.vectors.astype(np.float32),
            side.seconds,
            side.times[rows],
            (upper + upper.T).tocsr()[rows][:, rows],
            partial(self._scores, side)
            if self._embedders[side.alternative].can_score_means
            else None,
            step.threshold(1) if step else None,
            self.cautious,
        )

    def _scores(self, side: EmbeddedStretches, groups: Sequence[Ints]) -> Floats:
        """[group, group] as if each were a recording, with its mean as the embedding."""
        embedder, voices = self._embedders[side.alternative], []
        for rows in groups:
            seconds = np.maximum(side.seconds[rows], 0.01, dtype=np.float32)
            parts = np.split(seconds @ side.vectors[rows], np.cumsum(side.sizes[:-1], dtype=int))
            vectors = [unit(part) * n for part, n in zip(parts, side.lengths, strict=True)]
            quality = {**side.quality, "seconds": float(seconds.sum())}
            voices.append([embedder.as_recording(vectors, quality)])
        # A system that needs other enrolled speakers has no ratio for a lone pair.
        with suppress(SpkframeError):
            return self.embedder.pair_scores(voices, strict=len(voices) == 2)
        return np.full((len(groups), len(groups)), np.nan, np.float32)


def clustered(clusterer: Clusterer, speech: EmbeddedSpeech, count: SpeakerCount) -> Ints:
    """[item] labels, within `count` as far as there are items enough."""
    if len(speech) < 2:
        return np.zeros(len(speech), int)
    fewest, most = (int(min(bound, len(speech))) for bound in count)
    labels = np.asarray(clusterer.cluster(speech, fewest, most))
    if labels.shape != (len(speech),) or not fewest <= len(np.unique(labels)) <= most:
        raise SpkframeError(
            f"cluster() of '{clusterer.name}' must give a label for each of the {len(speech)} "
            f"items, with {fewest} to {most} different ones. It gave the shape "
            f"{list(labels.shape)}, with {len(np.unique(labels))}."
        )
    return labels


def turns_of(voices: Sequence[Voice], names: Sequence[str]) -> tuple[Turn, ...]:
    """In order, with those joined that naming has made one."""
    times: dict[tuple[str, int | None], list[tuple[float, float]]] = {}
    for voice, name in zip(voices, names, strict=True):
        times.setdefault((name, voice.channel), []).extend(voice.turns)
    turns = [
        Turn(start, end, name, channel=channel)
        for (name, channel), own in times.items()
        for start, end in merged(np.array(own), BRIDGED_SECONDS).tolist()
    ]
    return tuple(sorted(turns, key=lambda turn: turn.start))


def oracle_outside_recipe(segmenter: Segmenter) -> SpkframeError:
    return SpkframeError(
        f"The segmenter '{segmenter.name}' needs the true turns, so it runs only in a recipe on "
        "conversations. Choose another."
    )


@cache
def _note_once(message: str) -> None:
    logging.getLogger("spkframe").warning("%s", visible(message))


def _has_network(system: System) -> bool:
    return any(
        NetworkName in (hint, *getattr(hint, "__args__", ())) and getattr(step, name)
        for step in system.steps
        for name, hint in option_types(type(step)).items()
    )


def _voices(side: EmbeddedStretches, labels: Ints) -> list[Voice]:
    """A stretch that has no embedding goes to the nearest in time that it does not overlap."""
    everyone = np.zeros(len(side.times), labels.dtype)
    everyone[side.embedded] = labels
    starts, ends = side.times[side.embedded].T
    for index in np.setdiff1d(np.arange(len(side.times)), side.embedded) if len(labels) else ():
        start, end = side.times[index]
        pauses = np.maximum(starts - end, start - ends)
        everyone[index] = labels[
            np.where(np.isin(labels, labels[pauses < 0]), np.inf, pauses).argmin()
        ]
    speaks = [side.times[everyone == label].round(2) for label in np.unique(everyone)]
    turns = [merged(each, BRIDGED_SECONDS) for each in speaks]
    shared = overlapped(np.concatenate(turns))
    voices = [Voice(_pairs(own), _pairs(without(own, shared))) for own in turns]
    return [replace(voice, channel=side.channel) for voice in voices if voice.turns]


def _as_grouping(voices: Sequence[Voice]) -> Grouping:
    ranked = sorted(voices, key=lambda voice: -voice.seconds)
    return [voice.alone for voice in ranked if voice.alone]


def _pairs(times: Floats) -> Intervals:
    return [(start, end) for start, end in times.tolist()]
