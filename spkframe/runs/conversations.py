"""A run on conversations: each system diarizes each of them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from typing import cast

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.hashing import digest
from spkframe._utils.hdf5 import Document
from spkframe._utils.notes import Note
from spkframe.corpora.loading import load_conversations, load_corpus
from spkframe.data.arrays import Floats
from spkframe.data.corpus import Conversation, Corpus, Excerpt, Span, Split
from spkframe.data.intervals import as_pairs, merged
from spkframe.data.recording import Turn
from spkframe.data.results import ConversationResult
from spkframe.data.turns import times_by_speaker
from spkframe.engine.execution.keys import outer_key, readers_key
from spkframe.engine.execution.store import Store
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.diarization.clustering import SpeakerCount
from spkframe.engine.pipeline.diarization.diarizer import Diarizer, turns_of
from spkframe.engine.pipeline.diarization.embeddings import gives_embeddings
from spkframe.engine.pipeline.diarization.sides import Side, sides
from spkframe.engine.pipeline.diarization.stretches import EmbeddedStretches
from spkframe.engine.pipeline.driver import Driver, Row
from spkframe.engine.pipeline.fitting import Fitter
from spkframe.engine.pipeline.speech import ShardedSplit
from spkframe.plugin.diarization import TwoChannelRule
from spkframe.plugin.steps import OuterStep
from spkframe.plugin.system import System, learns_from, pipelines
from spkframe.recipe import Entry, Recipe
from spkframe.runs.copy_check import Scans, recordings_of, without_leaks
from spkframe.runs.diarization import score_turns
from spkframe.runs.experiment import Run
from spkframe.runs.given import background_notes, few
from spkframe.runs.inspection import step_facts
from spkframe.runs.people import LIVE, live_turns
from spkframe.runs.runfolder import turn_files
from spkframe.voices.system import VoiceSystem

OVERRUN_SECONDS = 1.0
"""True turns that end this far beyond the audio are probably of another recording."""
LEVEL_RATE = 8000


class ConversationRun(Run):
    step_facts = ("segmenter", "clusterer")
    load_corpus = staticmethod(load_conversations)
    files = staticmethod(turn_files)

    def __init__(self, recipe: Recipe, corpus: Corpus, driver: Driver) -> None:
        super().__init__(recipe, corpus, driver)
        self._talks, self._collar = corpus.conversations, cast(float, recipe.task.collar)
        _check_has_speech(corpus, self._collar)
        scans = Scans(driver, recipe.copy_detector, synthetic=False)
        scans.open(talk.recording for talk in self._talks)
        readable = [talk for talk in self._talks if talk.recording not in scans.unusable]
        if not readable:
            raise SpkframeError(
                f"No audio can be read. For example, {min(scans.unusable.values())}"
            )
        self._audio = digest(
            [talk.recording in scans.unusable or talk.recording.digest for talk in self._talks],
            [[astuple(turn) for turn in (*talk.turns, *talk.regions)] for talk in self._talks],
        )
        self.corpus_notes += _corpus_notes(readable)
        self._background: ShardedSplit | None = None
        if recipe.background and any(learns_from(entry.system) for entry in recipe.entries):
            self._background = self._as_background(load_corpus(recipe.background), readable, scans)
        self._embedded: set[str] = set()
        """The `stretches_key` of each diarizer that has embedded all the conversations."""

    def results(self) -> list[ConversationResult]:
        results = []
        for condition in self.conditions:
            ran: set[str] = set()
            stand_ins_last = sorted(condition.entries, key=lambda entry: bool(entry.instead_of))
            for entry in stand_ins_last:
                if entry.instead_of not in ran:
                    with self.skipping(condition, entry):
                        results.append(self._result(entry, Row(condition.name, entry.name)))
                        ran.add(entry.family)
        return results

    def _result(self, entry: Entry, row: Row) -> ConversationResult:
        self.driver.workers.progress.subject = entry.name
        notes: list[Note | str] = []
        diarizer = self._diarizer(entry.system, row, notes)
        outputs = self._diarized(_Job(diarizer, entry.given_count), row)
        if all(output.meta["raised"] for output in outputs):
            raise SpkframeError(outputs[0].meta["cause"])
        turns, failures = [], {}
        for index, (talk, output) in enumerate(zip(self._talks, outputs, strict=True)):
            turns.append(np.insert(output.arrays["turns"], 0, index, axis=1))
            if output.meta["cause"]:
                failures[talk.name] = output.meta["cause"]
        system = diarizer.system.definition
        outer: list[OuterStep]
        if system.live_rule:
            outer, facts = [system.live_rule], {"segmenter": "", "clusterer": ""}
        else:
            outer = [diarizer.two_channel_rule, diarizer.segmenter, diarizer.clusterer]
            facts = {"segmenter": diarizer.segmenter.name, "clusterer": diarizer.clusterer.name}
        unscored = ConversationResult(
            system=entry.name,
            condition=row.condition,
            family=entry.family,
            recordings=tuple(talk.name for talk in self._talks),
            turns=np.concatenate(turns),
            errors=np.empty(0),
            speakers=np.empty(0, int),
            given_truth=entry.given_count or diarizer.uses_truth,
            sweep=entry.sweep,
            facts=step_facts(system) | facts,
            failures=failures,
            audio=self._audio,
        )
        result = self._with_errors(unscored, notes)
        # What the other steps note is about trials.
        frontend = [step for pipeline in pipelines(system) for step in pipeline.frontend]
        notes += [note for step in (*frontend, *outer) for note in step.notes()]
        self.system_notes[entry.family] += notes
        return result

    def _with_errors(
        self, result: ConversationResult, notes: list[Note | str]
    ) -> ConversationResult:
        errors, counts, pooled = [], [], []
        for talk, turns in zip(self._talks, result.turns_by_recording().values(), strict=True):
            scored = score_turns(turns, talk.turns, talk.regions, self._collar)
            errors.append(astuple(scored.error))
            counts.append([_people(turns, talk.regions), _people(talk.turns, talk.regions)])
            if scored.pooled:
                pooled.append(talk.name)
        if pooled:
            wording = (
                "Channels are pooled, since only the system or only the true turns tell them "
                "apart: {names}."
            )
            notes.append(Note("pooled_channels", wording, names=few(pooled)))
        return replace(result, errors=np.array(errors), speakers=np.array(counts))

    def _as_background(
        self, corpus: Corpus, talks: Sequence[Conversation], scans: Scans
    ) -> ShardedSplit:
        """It is an error if any of the corpus's audio is also in a conversation."""
        spoken = [part for part in corpus.utterances if part.role in (None, "background")]
        scans.open(utterance.recording for utterance in spoken)
        tests = tuple(Excerpt(talk.name, "", (Span(talk.recording),)) for talk in talks)
        split = Split((), tests, background=tuple(map(Excerpt.of, spoken)))
        scans.add(recordings_of(split))
        without_leaks(split, scans.copies(), f"The background {corpus.name}")
        scored = {turn.speaker for talk in talks for turn in talk.turns}
        self.corpus_notes += background_notes(scored, split.background)
        return ShardedSplit(replace(split, tests=()))

    def _diarizer(self, system: System, row: Row, notes: list[Note | str]) -> "_CachingDiarizer":
        """With the system fitted, if it learns."""
        driver, background = self.driver, self._background
        if not gives_embeddings(system):
            raise SpkframeError("It has no embeddings, which diarizing needs.")
        embedder, background_key = VoiceSystem.of(system, driver.seed), None
        if sources := learns_from(system):
            if "tuning" in sources:
                raise SpkframeError(
                    "It needs tuning trials, which a run on conversations does not have. Leave out "
                    "the step that tunes."
                )
            if background is None:
                raise SpkframeError(
                    "It must learn, and may not learn from the conversations that are scored. Name "
                    "other speech with --set background=CORPUS."
                )
            fitter = Fitter(driver, background, row)
            system = fitter.fit(system)
            embedder = VoiceSystem.with_background(system, driver, background)
            background_key = background.background.key
            if fitter.failures:
                wording = "Background speech that was unusable: {names}."
                notes.append(Note("failure", wording, names=few(list(fitter.failures))))
        plain = Diarizer.of(embedder, system)
        if system.live_rule:
            notes.append(LIVE)
        return _CachingDiarizer(
            system=embedder,
            segmenter=plain.segmenter,
            clusterer=plain.clusterer,
            two_channel_rule=plain.two_channel_rule,
            store=driver.store,
            stretches_key=digest("stretches", plain.embedding_key, readers_key()),
            turns_key=digest("turns", plain.key, outer_key(system), background_key, readers_key()),
        )

    def _diarized(self, job: "_Job", row: Row) -> list[Document]:
        """Embedding comes first and by itself, so that the rows that share it share its time."""
        driver, key = self.driver, job.diarizer.stretches_key
        workers = driver.workers
        if len(self._talks) == 1:  # Its passages are spread over the cores instead.
            workers, job = Workers(), replace(job, workers=driver.workers.local)
        if not job.diarizer.system.definition.live_rule:
            with driver.clock.charge(key, [row]):
                if key not in self._embedded:
                    list(workers.map(job.embed, self._talks, "Listening"))
                    self._embedded.add(key)
        with driver.clock.charge(job.diarizer.turns_key, [row]):
            return list(workers.map(job.turns, self._talks, "Clustering"))


@dataclass(frozen=True, eq=False, kw_only=True)
class _CachingDiarizer(Diarizer):
    """Keeps each side's embeddings, which all clusterers then share."""

    system: VoiceSystem
    store: Store
    stretches_key: str
    turns_key: str
    """Cache keys without the audio. They are made once, by the process that starts the run."""
    true_turns: Sequence[Turn] = ()
    """For an oracle."""

    @property
    def uses_truth(self) -> bool:
        return self.segmenter.oracle or self.system.definition.live_rule is not None

    def embed(
        self, side: Side, workers: Workers, true_turns: Floats | None = None
    ) -> EmbeddedStretches:
        def compute() -> Document:
            on_side = [turn for turn in self.true_turns if side.channel in (None, turn.channel)]
            times = map(merged, times_by_speaker(on_side).values())
            given = np.concatenate([np.empty((0, 2)), *times])
            return Diarizer.embed(self, side, workers, given).as_document()

        audio = side.recording.digest, side.channel, side.mixed is None
        key = digest(self.stretches_key, audio, [astuple(turn) for turn in self.true_turns])
        document = self.store.get(key, compute)
        meta = {name: value for name, value in document.meta.items() if name != "key"}
        return EmbeddedStretches.from_document(Document(meta, document.arrays))


@dataclass(frozen=True, eq=False)
class _Job:
    """One system's work on a conversation. Only an oracle's part of the truth reaches it."""

    diarizer: _CachingDiarizer
    given_count: bool
    workers: Workers | None = None

    def embed(self, conversation: Conversation) -> None:
        with suppress(SpkframeError):  # `turns` meets it again, and reports it.
            if not self.diarizer.store.has(self._key(conversation)):
                diarizer = self._informed(conversation)
                for side in sides(conversation.recording, diarizer.two_channel_rule):
                    diarizer.embed(side, self.workers or Workers())

    def turns(self, conversation: Conversation) -> Document:
        """`turns` [turn, 4] as in `ConversationResult`, but without the recording's index.

        If there are none, `cause` says why, and `raised` whether that was an error.
        """

        def compute() -> Document:
            turns, cause = self._turns(conversation)
            rows = []
            for turn in turns:
                channel = -1 if turn.channel is None else turn.channel
                rows.append((turn.start, turn.end, int(turn.speaker), channel))
            cause = "" if rows else f"no speech was found: {cause or 'there is too little'}."
            return Document(
                {"cause": cause, "raised": False}, {"turns": np.array(rows, float).reshape(-1, 4)}
            )

        try:
            return self.diarizer.store.get(self._key(conversation), compute)
        except SpkframeError as error:  # It may pass, so it is not cached.
            return Document({"cause": str(error), "raised": True}, {"turns": np.empty((0, 4))})

    def _turns(self, conversation: Conversation) -> tuple[Sequence[Turn], str]:
        """With numbers for names, and why there are none if that is known."""
        system = self.diarizer.system
        if rule := system.definition.live_rule:
            return live_turns(system, rule, conversation), ""
        count = SpeakerCount.of(_people(conversation.turns) if self.given_count else None)
        diarizer, workers = self._informed(conversation), self.workers or Workers()
        heard = diarizer.diarize(conversation.recording, workers, count)
        numbers = [str(number) for number, _ in enumerate(heard.voices, 1)]
        return turns_of(heard.voices, numbers), heard.cause

    def _key(self, conversation: Conversation) -> str:
        turns = [astuple(turn) for turn in conversation.turns] if self.diarizer.uses_truth else None
        count = _people(conversation.turns) if self.given_count else None
        return digest(self.diarizer.turns_key, conversation.recording.digest, turns, count)

    def _informed(self, conversation: Conversation) -> _CachingDiarizer:
        if not self.diarizer.segmenter.oracle:
            return self.diarizer
        turns = _on_sides(conversation, self.diarizer.two_channel_rule)
        return replace(self.diarizer, true_turns=turns)


def _on_sides(conversation: Conversation, rule: TwoChannelRule) -> Sequence[Turn]:
    """The true turns. If they name no side of a call, a person is put on their louder side."""
    if conversation.turns[0].channel is not None:
        return conversation.turns
    apart = sides(conversation.recording, rule)
    if len(apart) < 2:
        return conversation.turns
    placed = []
    for (speaker, _), times in times_by_speaker(conversation.turns).items():
        intervals = as_pairs(merged(times.clip(0, conversation.recording.info.seconds)))
        energies = [
            sum(float(samples @ samples) for samples in side.read(intervals, LEVEL_RATE))
            for side in apart
        ]
        louder = apart[int(np.argmax(energies))]
        placed += [
            Turn(start, end, speaker, channel=louder.channel) for start, end in times.tolist()
        ]
    return placed


def _people(turns: Sequence[Turn], regions: Sequence[Turn] = ()) -> int:
    """How many speak within the regions or, if there are none, anywhere."""

    def is_scored(turn: Turn) -> bool:
        return any(region.start < turn.end and turn.start < region.end for region in regions)

    # One name on both sides of a call is two people, as it is in scoring.
    return len(times_by_speaker(filter(is_scored, turns) if regions else turns))


def _check_has_speech(corpus: Corpus, collar: float) -> None:
    if not corpus.conversations:
        raise SpkframeError(
            f"{corpus.name}: it does not say who speaks when, which this recipe measures. Give a "
            "folder of audio with RTTM files, or synthetic_conversations."
        )
    all_missed = (
        score_turns([], talk.turns, talk.regions, collar) for talk in corpus.conversations
    )
    if not any(scored.error.speech for scored in all_missed):
        raise SpkframeError(
            f"{corpus.name}: no speech is left to score. Check the collar and any UEM file."
        )


def _corpus_notes(talks: Sequence[Conversation]) -> list[Note]:
    notes = []
    if any(talk.regions for talk in talks):
        notes.append(Note("regions", "Only the regions in the UEM files are scored."))
        if lacking := [talk.name for talk in talks if not talk.regions]:
            wording = "Scored from first turn to last, since they have none: {names}."
            notes.append(Note("regions", wording, names=few(lacking)))
    overrun = [
        talk.name
        for talk in talks
        if max(turn.end for turn in talk.turns) > talk.recording.info.seconds + OVERRUN_SECONDS
    ]
    if overrun:
        wording = "True turns go on after the audio ends, and count as missed: {names}."
        notes.append(Note("overrun", wording, names=few(overrun)))
    return notes
