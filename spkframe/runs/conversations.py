"""Runs a checked recipe on conversations: each system diarizes each of them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace

import numpy as np

from spkframe._utils.errors import SpkframeError, SystemFailed
from spkframe._utils.hashing import digest
from spkframe._utils.hdf5 import Document
from spkframe.corpora import load_corpus
from spkframe.data.arrays import Floats
from spkframe.data.corpus import Conversation, Corpus, Excerpt, Span, Split
from spkframe.data.intervals import merged
from spkframe.data.recording import Turn
from spkframe.data.results import ConversationResult, Experiment, Skipped
from spkframe.engine.execution.keys import readers_key
from spkframe.engine.execution.store import Store
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.diarization.clustering import SpeakerCount
from spkframe.engine.pipeline.diarization.diarizer import Diarizer, turns_of
from spkframe.engine.pipeline.diarization.embeddings import gives_embeddings
from spkframe.engine.pipeline.diarization.sides import Side, sides
from spkframe.engine.pipeline.diarization.stretches import EmbeddedStretches
from spkframe.engine.pipeline.driver import Driver, Row
from spkframe.engine.pipeline.fitted_system import FittedSystem
from spkframe.engine.pipeline.fitting import Fitter
from spkframe.engine.pipeline.speech import ShardedSplit
from spkframe.plugin.diarization import TwoChannelRule
from spkframe.plugin.system import System, learns_from, pipelines
from spkframe.recipe import Entry, Recipe
from spkframe.report.rows import grouped
from spkframe.runs.copy_check import Scans, recordings_of, without_leaks
from spkframe.runs.cutting import attributed
from spkframe.runs.diarization import score_turns
from spkframe.runs.experiment import nothing_ran, versions
from spkframe.runs.given import few
from spkframe.runs.inspection import facts_and_notes

STEP_FACTS = ("segmenter", "clusterer")
"""The facts that name each row's steps."""
OVERRUN_SECONDS = 1.0
"""True turns that end this far beyond the audio are probably of another recording."""
LEVEL_RATE = 8000


def run_on_conversations(recipe: Recipe, corpus: Corpus, driver: Driver) -> Experiment:
    assert recipe.collar is not None
    if not corpus.conversations:
        raise SpkframeError(
            f"{corpus.name}: it does not say who speaks when, which this recipe measures. Give a "
            "folder of audio with RTTM files, or synthetic_conversations."
        )
    true = [score_turns([], c.turns, c.regions, recipe.collar) for c in corpus.conversations]
    if not any(each.error.speech for each in true):
        raise SpkframeError(
            f"{corpus.name}: no speech is left to score. Check the collar and any UEM file."
        )
    run = _Run(recipe, corpus, driver, recipe.collar)
    results, skipped = [], [each for c in recipe.conditions for each in c.unavailable]
    for condition in recipe.conditions:
        ran: set[str | None] = set()
        for entry in sorted(condition.entries, key=lambda each: bool(each.instead_of)):
            if entry.instead_of in ran:
                continue
            try:
                results.append(run.result(entry, Row(condition.name, entry.name)))
                ran.add(entry.family)
            except SpkframeError as error:
                reason = error.cause if isinstance(error, SystemFailed) else str(error)
                skipped.append(Skipped(entry.name, condition.name, entry.family, reason))
    if not results:
        raise nothing_ran(corpus, skipped)
    seconds = driver.clock.totals()
    return Experiment(
        recipe.title,
        corpus.name,
        tuple(replace(each, seconds=seconds[Row(each.condition, each.system)]) for each in results),
        corpus.synthetic,
        tuple(filter(None, [recipe.note, *run.corpus_notes, *attributed(run.notes)])),
        recipe.resolved,
        versions(recipe),
        figure=recipe.figure,
        seed=recipe.seed,
        skipped=tuple(skipped),
        collar=recipe.collar,
    )


class _Run:
    def __init__(self, recipe: Recipe, corpus: Corpus, driver: Driver, collar: float) -> None:
        self.driver, self.collar, self.conversations = driver, collar, corpus.conversations
        self.notes: dict[str, list[str]] = {}
        """By family, of those that ran."""
        scans = Scans(driver, recipe.copy_detector, synthetic=False)
        scans.open(each.recording for each in self.conversations)
        readable = [each for each in self.conversations if each.recording not in scans.unusable]
        if not readable:
            raise SpkframeError(
                f"No audio can be read. For example, {min(scans.unusable.values())}"
            )
        self.audio = digest(
            [(c.recording in scans.unusable or c.recording.digest) for c in self.conversations],
            [[astuple(turn) for turn in (*c.turns, *c.regions)] for c in self.conversations],
        )
        self.corpus_notes = _corpus_notes(readable)
        self.background: ShardedSplit | None = None
        systems = (entry.system for each in recipe.conditions for entry in each.entries)
        if recipe.background and any(map(learns_from, systems)):
            self.background = self._background(load_corpus(recipe.background), readable, scans)
        self._embedded: set[str] = set()

    def result(self, entry: Entry, row: Row) -> ConversationResult:
        self.driver.workers.progress.subject = entry.name
        notes: list[str] = []
        diarizer = self._diarizer(entry.system, row, notes)
        found = self._diarized(_Task(diarizer, entry.given_count), row)
        if all(each.meta["raised"] for each in found):
            raise SpkframeError(found[0].meta["cause"])
        turns = [each.arrays["turns"] for each in found]
        system = diarizer.embedder.steps
        facts, _ = facts_and_notes(system)
        steps = (diarizer.segmenter, diarizer.clusterer)
        names = tuple(each.name for each in self.conversations)
        causes = zip(names, (each.meta["cause"] for each in found), strict=True)
        result = ConversationResult(
            entry.name,
            row.condition,
            entry.family,
            names,
            np.concatenate([np.insert(own, 0, index, axis=1) for index, own in enumerate(turns)]),
            errors=np.empty(0),
            speakers=np.empty(0, int),
            given_truth=entry.given_count or diarizer.segmenter.oracle,
            sweep=entry.sweep,
            facts={**facts, **{k: step.name for k, step in zip(STEP_FACTS, steps, strict=True)}},
            failures={name: cause for name, cause in causes if cause},
            audio=self.audio,
        )
        pairs = list(zip(result.turns_by_recording().values(), self.conversations, strict=True))
        scored = [score_turns(own, c.turns, c.regions, self.collar) for own, c in pairs]
        if pooled := [name for name, each in zip(names, scored, strict=True) if each.pooled]:
            notes.append(
                "Channels are pooled, since only the system or only the true turns tell them "
                f"apart: {few(pooled)}."
            )
        # What the other steps note is about trials.
        frontend = [step for each in pipelines(system) for step in each.frontend]
        notes += [
            note for step in (*frontend, diarizer.two_channel_rule, *steps) for note in step.notes()
        ]
        self.notes.setdefault(entry.family, []).extend(notes)
        counts = [[_people(own, c.regions), _people(c.turns, c.regions)] for own, c in pairs]
        errors = np.array([astuple(each.error) for each in scored])
        return replace(result, errors=errors, speakers=np.array(counts))

    def _background(
        self, corpus: Corpus, conversations: Sequence[Conversation], scans: Scans
    ) -> ShardedSplit:
        """It is an error if any of its audio is also in a conversation."""
        spoken = [each for each in corpus.utterances if each.role in (None, "background")]
        scans.open(each.recording for each in spoken)
        tests = tuple(Excerpt(each.name, "", (Span(each.recording),)) for each in conversations)
        split = Split((), tests, tuple(map(Excerpt.of, spoken)))
        scans.add(recordings_of(split))
        without_leaks(split, scans.copies(), f"The background {corpus.name}")
        scored = {turn.speaker for each in conversations for turn in each.turns}
        if both := sorted(scored & {each.speaker for each in spoken}):
            note = f"These speakers are in the background too, which may flatter: {few(both)}."
            self.corpus_notes.append(note)
        return ShardedSplit(replace(split, tests=()))

    def _diarizer(self, system: System, row: Row, notes: list[str]) -> "_CachingDiarizer":
        if not gives_embeddings(system):
            raise SpkframeError("It has no embeddings, which diarizing needs.")
        embedder, learned = FittedSystem.of(system, self.driver.seed), None
        if sources := learns_from(system):
            if "tuning" in sources:
                raise SpkframeError(
                    "It needs tuning trials, which a run on conversations does not have. Leave out "
                    "the step that tunes."
                )
            if self.background is None:
                raise SpkframeError(
                    "It must learn, and may not learn from the conversations that are scored. Name "
                    "other speech with --set background=CORPUS."
                )
            fitter = Fitter(self.driver, self.background, row)
            system, learned = fitter.fit(system), self.background.background.key
            embedder = FittedSystem.with_background(system, self.driver, self.background)
            if fitter.failures:
                notes.append(f"Background speech that was unusable: {few([*fitter.failures])}.")
        plain = Diarizer.of(embedder, system)
        return _CachingDiarizer(
            embedder,
            plain.segmenter,
            plain.clusterer,
            plain.two_channel_rule,
            store=self.driver.store,
            stretches_key=digest("stretches", plain.embedding_key, readers_key()),
            turns_key=digest("turns", plain.key, learned, readers_key()),
        )

    def _diarized(self, task: "_Task", row: Row) -> list[Document]:
        """Embedding comes first and by itself, so that the rows that share it share its time."""
        driver, key = self.driver, task.diarizer.stretches_key
        workers, conversations = driver.workers, self.conversations
        if len(conversations) == 1:  # Its passages are spread over the cores instead.
            workers, task = Workers(), replace(task, workers=driver.workers.local)
        with driver.clock.charge(key, [row]):
            if key not in self._embedded:
                list(workers.map(task.embed, conversations, "Listening"))
                self._embedded.add(key)
        with driver.clock.charge(task.diarizer.turns_key, [row]):
            return list(workers.map(task.turns, conversations, "Clustering"))


@dataclass(frozen=True, eq=False, kw_only=True)
class _CachingDiarizer(Diarizer):
    """Keeps each side's embeddings, which all clusterers then share."""

    store: Store
    stretches_key: str
    turns_key: str
    """They are made once, by the process that starts the run."""
    true_turns: Sequence[Turn] = ()
    """For an oracle."""

    def embed(
        self, side: Side, workers: Workers, true_turns: Floats | None = None
    ) -> EmbeddedStretches:
        def compute() -> Document:
            own = [turn for turn in self.true_turns if side.channel in (None, turn.channel)]
            times = [merged(_times(each), 0.0) for each in _by_person(own)]
            given = np.concatenate([np.empty((0, 2)), *times])
            return Diarizer.embed(self, side, workers, given).as_document()

        audio = side.recording.digest, side.channel, side.mixed is None
        key = digest(self.stretches_key, audio, [*map(astuple, self.true_turns)])
        document = self.store.get(key, compute)
        meta = {name: value for name, value in document.meta.items() if name != "key"}
        return EmbeddedStretches.from_document(Document(meta, document.arrays))


@dataclass(frozen=True, eq=False)
class _Task:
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
        """`turns` [turn, 4] as in `ConversationResult`, and the `cause` if there are none."""

        def compute() -> Document:
            count = SpeakerCount.of(_people(conversation.turns) if self.given_count else None)
            diarizer, workers = self._informed(conversation), self.workers or Workers()
            found = diarizer.diarize(conversation.recording, workers, count)
            numbers = [str(number) for number, _ in enumerate(found.voices, 1)]
            rows = [
                (
                    each.start,
                    each.end,
                    int(each.speaker),
                    -1 if each.channel is None else each.channel,
                )
                for each in turns_of(found.voices, numbers)
            ]
            cause = "" if rows else f"no speech was found: {found.cause or 'there is too little'}."
            turns = np.array(rows, float).reshape(-1, 4)
            return Document({"cause": cause, "raised": False}, {"turns": turns})

        try:
            return self.diarizer.store.get(self._key(conversation), compute)
        except SpkframeError as error:  # It may pass, so it is not cached.
            return Document({"cause": str(error), "raised": True}, {"turns": np.empty((0, 4))})

    def _key(self, conversation: Conversation) -> str:
        turns = self.diarizer.segmenter.oracle and [*map(astuple, conversation.turns)]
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
    if len(apart := sides(conversation.recording, rule)) < 2:
        return conversation.turns
    placed = []
    for own in _by_person(conversation.turns):
        times = merged(_times(own).clip(0, conversation.recording.info.seconds), 0.0)
        intervals = [(start, end) for start, end in times.tolist()]
        energy = [sum(float(x @ x) for x in side.read(intervals, LEVEL_RATE)) for side in apart]
        placed += [replace(turn, channel=apart[int(np.argmax(energy))].channel) for turn in own]
    return placed


def _by_person(turns: Iterable[Turn]) -> list[list[Turn]]:
    """One name on both sides of a call is two people, as it is in scoring."""
    return list(grouped(turns, lambda turn: (turn.speaker, turn.channel)).values())


def _people(turns: Sequence[Turn], regions: Sequence[Turn] = ()) -> int:
    """How many speak within the regions or, if there are none, anywhere."""

    def is_scored(turn: Turn) -> bool:
        return not regions or any(r.start < turn.end and turn.start < r.end for r in regions)

    return sum(any(map(is_scored, own)) for own in _by_person(turns))


def _times(turns: Sequence[Turn]) -> Floats:
    return np.array([(each.start, each.end) for each in turns])


def _corpus_notes(conversations: Sequence[Conversation]) -> list[str]:
    notes = []
    if any(each.regions for each in conversations):
        notes.append("Only the regions in the UEM files are scored.")
        if lacking := [each.name for each in conversations if not each.regions]:
            notes.append(f"Scored from first turn to last, since they have none: {few(lacking)}.")
    if overrun := [
        each.name
        for each in conversations
        if _times(each.turns).max() > each.recording.info.seconds + OVERRUN_SECONDS
    ]:
        notes.append(f"True turns go on after the audio ends, and count as missed: {few(overrun)}.")
    return notes
