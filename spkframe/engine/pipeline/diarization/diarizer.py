"""From a recording to each person's turns, by a system's segmenter, frontend and clusterer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.hashing import digest
from spkframe._utils.notes import Note, tell_once
from spkframe.data.arrays import Floats, Ints
from spkframe.data.intervals import (
    Interval,
    as_pairs,
    length,
    merged,
    overlapped,
    total_seconds,
    without,
)
from spkframe.data.options import option_types
from spkframe.data.recording import Recording, Turn
from spkframe.data.turns import joined_turns
from spkframe.engine.execution.keys import step_key, system_key
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.diarization.cluster_scores import ClusterScorer
from spkframe.engine.pipeline.diarization.clustering import ANY_NUMBER, SpeakerCount, clustered
from spkframe.engine.pipeline.diarization.embeddings import SpanEmbedder
from spkframe.engine.pipeline.diarization.sides import Side, sides
from spkframe.engine.pipeline.diarization.stretches import EmbeddedStretches, StretchFinder
from spkframe.engine.pipeline.fitted_system import FittedSystem
from spkframe.plugin.diarization import Clusterer, EmbeddedSpeech, Segmenter, TwoChannelRule
from spkframe.plugin.pretrained import NetworkName
from spkframe.plugin.registry import usual_detector, usual_step
from spkframe.plugin.steps import SpeechDetector
from spkframe.plugin.system import System

BRIDGED_SECONDS = 0.5
"""A shorter pause between two stretches of one voice is part of the turn."""
FINER_VOICE_SECONDS = 2.0
"""A voice that only a grouping without caution finds is left out if it speaks less."""
LEAST_OVERLAP_SECONDS = 1.5
"""If a recording's voices overlap for less in all, that is too little to name anyone safely."""
LEAST_EMBEDDED_SHARE = 0.5
"""Of the speech. If the system embeds less, the answer says that it cannot be trusted."""


@dataclass(frozen=True)
class Grouping:
    """A recording, divided among its voices."""

    voices: Sequence[Sequence[Interval]]
    """Where each person speaks alone, the main one first."""
    overlap: Sequence[Interval] = ()
    """Where several speak at once. Somebody may speak there who is never alone."""


@dataclass(frozen=True)
class Voice:
    """When one person speaks, on one side of a recording."""

    intervals: Sequence[Interval]
    alone: Sequence[Interval]
    """Without the time in which someone else speaks on the same side."""
    channel: int | None = None

    @property
    def seconds(self) -> float:
        """Of speaking alone."""
        return total_seconds(self.alone)


@dataclass(frozen=True)
class DiarizedVoices:
    voices: Sequence[Voice]
    """In the order in which they first speak."""
    next_best_count: int | None = None
    """Another number of people that is nearly as likely."""
    cause: str = ""
    """Why there are no voices, if so."""
    warning: Note | None = None
    """If the system embedded too little of the speech to tell voices apart."""


@dataclass(frozen=True, eq=False)
class Diarizer:
    """`embed` does the slow part for each side, and `cluster` sorts its stretches."""

    system: FittedSystem
    """It gives embeddings."""
    segmenter: Segmenter
    clusterer: Clusterer
    two_channel_rule: TwoChannelRule
    cautious: bool = False
    """Whether splitting one person would do more harm than joining two, as in `identify`."""

    @classmethod
    def of(cls, system: FittedSystem, chosen: System, *, cautious: bool = False) -> "Diarizer":
        """With the embeddings of `system`, and the steps that `chosen` names or the usual ones."""
        # The scores of a system without networks must not depend on which are on the machine.
        networks = not cautious or _has_network(chosen)
        segmenter = chosen.segmenter or usual_step(Segmenter, networks=networks)
        clusterer = chosen.clusterer or usual_step(Clusterer)
        rule = chosen.two_channel_rule or usual_step(TwoChannelRule)
        return cls(system, segmenter, clusterer, rule, cautious)

    @cached_property
    def _embedders(self) -> list[SpanEmbedder]:
        return SpanEmbedder.all_of(self.system)

    @cached_property
    def _detector(self) -> SpeechDetector:
        steps = self._embedders[0].chains[0].steps
        detectors = [step for step in steps if isinstance(step, SpeechDetector)]
        return detectors[0] if detectors else usual_detector()

    @property
    def embedding_key(self) -> str:
        """Covers all that `embed` depends on, besides the audio."""
        keys = [chain.keys[-1] for embedder in self._embedders for chain in embedder.chains]
        steps = (self.two_channel_rule, self.segmenter, self._detector)
        return digest(keys, [step_key(step) for step in steps])

    @property
    def key(self) -> str:
        """Covers all that `cluster` depends on too."""
        scoring = system_key(self.system.definition)
        return digest(self.embedding_key, scoring, step_key(self.clusterer), self.cautious)

    def diarize(
        self, recording: Recording, workers: Workers, count: SpeakerCount = ANY_NUMBER
    ) -> DiarizedVoices:
        apart = sides(recording, self.two_channel_rule) if count.most > 1 else [Side(recording)]
        return self.cluster({side: self.embed(side, workers) for side in apart}, workers, count)

    def embed(
        self, side: Side, workers: Workers, true_turns: Floats | None = None
    ) -> EmbeddedStretches:
        """Only an oracle sees `true_turns` [turn, 2] s."""
        return self._finder(side, true_turns)(workers)

    def cluster(
        self,
        embedded: Mapping[Side, EmbeddedStretches],
        workers: Workers,
        count: SpeakerCount = ANY_NUMBER,
    ) -> DiarizedVoices:
        """`count` is of all sides together. With too little speech, there may be fewer."""
        spoken = {side: stretches for side, stretches in embedded.items() if len(stretches.times)}
        if not spoken:
            return DiarizedVoices((), cause=next(iter(embedded.values())).cause)
        speeches = [self.speech(side, stretches, workers) for side, stretches in spoken.items()]
        return self._diarized_voices(list(spoken.values()), speeches, count)

    def groupings(
        self, clip: Clip, workers: Workers, *, with_finer: bool = False, with_overlap: bool = False
    ) -> list[Grouping]:
        """One grouping of the clip's whole recording, in which a lone voice gets all of it.

        `with_finer` adds the grouping that is found without caution, if that has more voices.
        `with_overlap` gives each grouping its `overlap`.
        """
        whole = Grouping([[(0.0, clip.recording.info.seconds)]])
        side = Side(clip.recording)
        stretches = self._finder(side)(workers, clip)
        if not len(stretches.times):
            return [whole]
        speech = self.speech(side, stretches, workers)
        heard = self._diarized_voices([stretches], [speech], ANY_NUMBER)
        if heard.warning:
            wording = "Note: several voices in a recording may go unnoticed. {warning}"
            tell_once(Note("voices_unnoticed", wording, warning=heard.warning))
        grouping = _as_grouping(heard.voices, with_overlap)
        groupings = [grouping if len(grouping.voices) > 1 else whole]
        if with_finer and grouping.voices:
            speech = replace(speech, cautious=False)
            voices = _voices(stretches, clustered(self.clusterer, speech, ANY_NUMBER))
            voices = [voice for voice in voices if voice.seconds >= FINER_VOICE_SECONDS]
            finer = _as_grouping(voices, with_overlap)
            if len(finer.voices) > len(grouping.voices):
                groupings.append(finer)
        return groupings

    def speech(self, side: Side, stretches: EmbeddedStretches, workers: Workers) -> EmbeddedSpeech:
        """What the clusterer sees: the stretches that have an embedding."""
        from scipy.sparse import csr_array

        size, rows = len(stretches.times), stretches.embedded
        one, other = stretches.links[:, :2].astype(int).T
        upper = csr_array((stretches.links[:, 2].astype(np.float32), (one, other)), (size, size))
        embedder = self._embedders[stretches.embedder_index]
        scorer = ClusterScorer(self.system, embedder, side, stretches, workers)
        return EmbeddedSpeech(
            vectors=stretches.vectors.astype(np.float32),
            seconds=stretches.seconds,
            times=stretches.times[rows],
            links=(upper + upper.T).tocsr()[rows][:, rows],
            scores=scorer if embedder.can_score_means else None,
            threshold=self.system.usual_threshold(1),
            cautious=self.cautious,
        )

    def _finder(self, side: Side, true_turns: Floats | None = None) -> StretchFinder:
        if self.segmenter.oracle and true_turns is None:
            raise oracle_outside_recipe(self.segmenter)
        turns = true_turns if self.segmenter.oracle else None
        return StretchFinder(self._embedders, self._detector, self.segmenter, side, turns)

    def _diarized_voices(
        self,
        spoken: Sequence[EmbeddedStretches],
        speeches: Sequence[EmbeddedSpeech],
        count: SpeakerCount,
    ) -> DiarizedVoices:
        labels = self._labels(speeches, count)
        voices = []
        for stretches, speakers in zip(spoken, labels, strict=True):
            voices += _voices(stretches, speakers)
        voices.sort(key=lambda voice: voice.intervals[0])
        if count.most > 1 and (warning := self._embedding_warning(spoken)):
            return DiarizedVoices(voices, warning=warning)
        if count.fewest == count.most or self.cautious:
            return DiarizedVoices(voices)
        for speech, speakers in zip(speeches, labels, strict=True):
            if len(speech) > 1 and (other := self.clusterer.next_best_count(speech, speakers)):
                total = len(voices) - _people_in(speakers) + other
                if count.fewest <= total <= count.most:
                    return DiarizedVoices(voices, total)
        return DiarizedVoices(voices)

    def _labels(self, speeches: Sequence[EmbeddedSpeech], count: SpeakerCount) -> list[Ints]:
        """[stretch] who speaks, for each of one or two sides."""
        if len(speeches) == 1:
            return [clustered(self.clusterer, speeches[0], count)]
        labels = [clustered(self.clusterer, speech, ANY_NUMBER) for speech in speeches]
        first, second = map(_people_in, labels)
        total = int(np.clip(first + second, count.fewest, count.most))
        if total == first + second:
            return labels
        # The side with fewer voices keeps them if it can, and the other has the rest.
        fewer = max(1, min(first, second, total // 2))
        rest = max(1, total - fewer)
        sizes = (fewer, rest) if first <= second else (rest, fewer)
        return [
            clustered(self.clusterer, speech, SpeakerCount(size, size))
            for speech, size in zip(speeches, sizes, strict=True)
        ]

    def _embedding_warning(self, spoken: Sequence[EmbeddedStretches]) -> Note | None:
        embedded = sum(np.diff(stretches.times[stretches.embedded]).sum() for stretches in spoken)
        share = embedded / sum(np.diff(stretches.times).sum() for stretches in spoken)
        # A lone stretch is one voice, with or without an embedding.
        if share >= LEAST_EMBEDDED_SHARE or all(len(stretches.times) == 1 for stretches in spoken):
            return None
        return Note(
            "little_embedded",
            "The system could embed {amount} of the speech, so the number of speakers is unknown. "
            "It may need longer stretches: see `spkframe plugins {segmenter}`.",
            amount=f"only {share:.0%}" if share else "none",
            segmenter=self.segmenter.name,
        )


def turns_of(voices: Sequence[Voice], names: Sequence[str]) -> tuple[Turn, ...]:
    """In order, with those joined that naming has made one."""
    turns = [
        Turn(start, end, name, channel=voice.channel)
        for voice, name in zip(voices, names, strict=True)
        for start, end in voice.intervals
    ]
    return tuple(joined_turns(turns, BRIDGED_SECONDS))


def oracle_outside_recipe(segmenter: Segmenter) -> SpkframeError:
    return SpkframeError(
        f"The segmenter '{segmenter.name}' needs the true turns, so it runs only in a recipe on "
        "conversations. Choose another."
    )


def _has_network(system: System) -> bool:
    for step in system.steps:
        for option, hint in option_types(type(step)).items():
            names_network = NetworkName in (hint, *getattr(hint, "__args__", ()))
            if names_network and getattr(step, option):
                return True
    return False


def _people_in(labels: Ints) -> int:
    """A side with no embedding at all is one person."""
    return max(len(np.unique(labels)), 1)


def _voices(stretches: EmbeddedStretches, labels: Ints) -> list[Voice]:
    """From the `labels` of the stretches that have an embedding."""
    speakers = _labels_of_all(stretches, labels)
    by_speaker = [stretches.times[speakers == label].round(2) for label in np.unique(speakers)]
    turns = [merged(times, BRIDGED_SECONDS) for times in by_speaker]
    shared = overlapped(np.concatenate(turns))
    return [
        Voice(as_pairs(times), as_pairs(without(times, shared)), stretches.channel)
        for times in turns
        if len(times)
    ]


def _labels_of_all(stretches: EmbeddedStretches, labels: Ints) -> Ints:
    """[stretch] one with no embedding goes to the nearest speaker in time who is silent in it."""
    speakers = np.zeros(len(stretches.times), labels.dtype)
    if not len(labels):
        return speakers
    speakers[stretches.embedded] = labels
    starts, ends = stretches.times[stretches.embedded].T
    for stretch in np.setdiff1d(np.arange(len(stretches.times)), stretches.embedded):
        start, end = stretches.times[stretch]
        pauses = np.maximum(starts - end, start - ends)
        speaks_meanwhile = np.isin(labels, labels[pauses < 0])
        speakers[stretch] = labels[np.where(speaks_meanwhile, np.inf, pauses).argmin()]
    return speakers


def _as_grouping(voices: Sequence[Voice], with_overlap: bool) -> Grouping:
    ranked = sorted(voices, key=lambda voice: -voice.seconds)
    alone = [voice.alone for voice in ranked if voice.alone]
    if with_overlap:
        turns = np.reshape([turn for voice in voices for turn in voice.intervals], (-1, 2))
        overlap = overlapped(turns)
        if length(overlap) >= LEAST_OVERLAP_SECONDS:
            return Grouping(alone, as_pairs(overlap))
    return Grouping(alone)
