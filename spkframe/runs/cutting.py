"""Gives each condition of a recipe its split of the corpus."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from spkframe._utils.errors import NotOffered, SpkframeError
from spkframe._utils.hashing import digest, rng_for
from spkframe._utils.hdf5 import Document
from spkframe._utils.notes import Note
from spkframe.corpora.bandwidth import measured_sample, usual_bandwidth
from spkframe.corpora.copies import SHARED_SECONDS, Copies, without_repeats
from spkframe.data.corpus import Corpus, Excerpt, Split, Utterance
from spkframe.data.frames import Frames
from spkframe.engine.execution.decoding import Decoder
from spkframe.engine.execution.keys import outer_key, readers_key, step_key, system_key
from spkframe.engine.pipeline.channels import within_bandwidth
from spkframe.engine.pipeline.driver import Driver, Row
from spkframe.engine.pipeline.sharing import views_of
from spkframe.engine.pipeline.speech import ShardedSpeech, ShardedSplit, View
from spkframe.plugin.registry import usual_detector
from spkframe.plugin.steps import FrontStep
from spkframe.plugin.system import Pipeline, learns_from, sources_of
from spkframe.recipe import Condition, Entry, Recipe
from spkframe.report.notes import attributed
from spkframe.report.rows import grouped
from spkframe.runs.copy_check import Scans, recordings_of, without_leaks
from spkframe.runs.given import few, given_split, test_seconds

COPIES_SHOWN = 30
LEFT_OUT_SHOWN = 3
"""A note's short form names so many speakers, once there are over twice as many."""


@dataclass(frozen=True, eq=False)
class CheckedSplit:
    sharded: ShardedSplit
    bandwidth: float
    """Hz; infinite if it is unknown."""
    tests_enrol: bool
    """Whether tests also enrol other models, as in a list of pairs."""

    def for_fitting(self, entry: Entry) -> ShardedSplit:
        """Only here can the tests reach a step, and only for a row that is marked as an oracle."""
        return self._tuned_on_tests if entry.tunes_on_tests else self.sharded

    @cached_property
    def _tuned_on_tests(self) -> ShardedSplit:
        split = self.sharded.split
        if not self.sharded.trials.is_matrix:
            raise SpkframeError(
                'tune_on = "tests" needs every model to meet every test, and not a list of trials.'
            )
        tuning = Split(split.enrolments, split.tests, split.background)
        return ShardedSplit(replace(split, tuning=tuning))


@dataclass(frozen=True, eq=False)
class ConditionSplits:
    splits: dict[Condition, CheckedSplit]
    notes: list[Note]
    failures: dict[str, str]
    """Recordings that were too broken to be cut."""


def cut(recipe: Recipe, corpus: Corpus, driver: Driver) -> ConditionSplits:
    scans = Scans(driver, recipe.copy_detector, corpus.synthetic)
    if corpus.is_split:
        return _given(recipe, corpus, scans)
    return _by_protocols(recipe, corpus, scans)


def _checked(split: Split, copies: Copies, scans: Scans, corpus: str) -> CheckedSplit:
    split, tests_enrol = without_leaks(split, copies, corpus)
    return CheckedSplit(ShardedSplit(split), _bandwidth(split, scans), tests_enrol)


def _scan(splits: Mapping[Condition, Split], scans: Scans) -> bool:
    """Whether any of their recordings was new."""
    recordings = (recording for split in splits.values() for recording in recordings_of(split))
    uses = list(_quick_features(splits, scans))
    with scans.driver.clock.charge("first reading", [row for row, _ in uses]):
        return scans.add(recordings, [view for _, view in uses])


def _quick_features(splits: Mapping[Condition, Split], scans: Scans) -> Iterator[tuple[Row, View]]:
    """Those that need no fit and no network, and so hardly delay the report of a leak."""
    sharded = {split: ShardedSplit(split) for split in splits.values()}
    hertz = {split: _bandwidth(split, scans) for split in sharded}
    for condition, split in splits.items():
        for entry in condition.entries:
            if sources_of(entry.system) and not split.background:
                continue
            with suppress(SpkframeError):  # The system will meet it again, and be skipped.
                system = within_bandwidth(entry.system, hertz[split], [])
                for view in filter(_is_quick, views_of(scans.driver, system, sharded[split])):
                    yield Row(condition.name, entry.name), view


def _is_quick(view: View) -> bool:
    steps = view.chain.steps
    return not any(step.learns_from() or "embedding" in step.output_kinds() for step in steps)


def _bandwidth(split: Split, scans: Scans) -> float:
    return min(_bandwidth_of(excerpts, scans) for excerpts in (split.enrolments, split.tests))


def _bandwidth_of(excerpts: Sequence[Excerpt], scans: Scans) -> float:
    """Hz. Generated voices and stored embeddings have no limit."""
    recordings = (span.recording for excerpt in excerpts for span in excerpt.spans)
    if not (sample := measured_sample(scans.with_audio(recordings))):
        return math.inf
    digests = [recording.digest for recording in sample]
    key = digest("bandwidth", step_key(usual_detector()), readers_key(), digests)
    store = scans.driver.store

    def measure() -> Document:
        return Document({"hertz": usual_bandwidth(sample, Decoder(store).read)}, {})

    return float(store.get(key, measure).meta["hertz"])


def _given(recipe: Recipe, corpus: Corpus, scans: Scans) -> ConditionSplits:
    sources = {source for entry in recipe.entries for source in sources_of(entry.system)}
    if not sources:
        needed = [spoken for spoken in corpus.utterances if spoken.role in ("enroll", "test")]
        corpus = replace(corpus, utterances=tuple(needed))
    scans.open(utterance.recording for utterance in corpus.utterances)
    tuning = any(
        "tuning" in learns_from(entry.system)
        for entry in recipe.entries
        if not entry.tunes_on_tests
    )
    split = given_split(corpus, rng_for(recipe.seed, "protocol"), tuning=tuning)
    length = test_seconds(split.tests)
    conditions = _conditions_for_tests(recipe.conditions, length)
    _scan(dict.fromkeys(conditions, split), scans)
    checked = _checked(split, scans.copies(), scans, corpus.name)
    notes = [Note.of(note) for note in checked.sharded.split.notes]
    if dropped := [other.name for other in recipe.conditions if other not in conditions]:
        wording = (
            "The split has its own tests (median {length:.3g} s), so these conditions did not "
            "run: {names}."
        )
        notes.append(Note("not_offered", wording, length=length, names=", ".join(dropped)))
    return ConditionSplits(dict.fromkeys(conditions, checked), notes, {})


def _conditions_for_tests(conditions: Sequence[Condition], seconds: float) -> list[Condition]:
    """Those with the nearest length of test. Of those with the same systems, only the first."""
    lengths = {condition.protocol.test_seconds for condition in conditions if condition.protocol}
    nearest = min(sorted(lengths), key=lambda length: abs(length - seconds), default=None)
    by_systems: dict[tuple[str, ...], Condition] = {}
    for condition in conditions:
        if condition.protocol is None or condition.protocol.test_seconds == nearest:
            keys = tuple(
                digest(system_key(entry.system), outer_key(entry.system), entry.tunes_on_tests)
                for entry in condition.entries
            )
            by_systems.setdefault(keys, condition)
    return list(by_systems.values())


def _by_protocols(recipe: Recipe, corpus: Corpus, scans: Scans) -> ConditionSplits:
    """Only the audio that the protocols choose is read. If some proves unfit, they choose again."""
    scans.open(utterance.recording for utterance in corpus.utterances)
    failures: dict[str, str] = {}
    usable: list[Utterance] | None = None
    while True:
        copies, broken = scans.copies(), scans.unusable
        readable = [spoken for spoken in corpus.utterances if spoken.recording not in broken]
        before, usable = usable, without_repeats(readable, copies)
        if usable == before:
            break
        try:
            rest = replace(corpus, utterances=tuple(usable))
            splits, refusals = _splits(recipe, rest, scans.driver, failures)
        except SpkframeError as error:
            if not (copied := _copy_notes(readable, usable)):
                raise
            kind = NotOffered if isinstance(error, NotOffered) else SpkframeError
            sentences = [str(error), *map(str, copied), "`spkframe corpus` lists them."]
            raise kind(" ".join(sentences)) from None
        if not _scan(splits, scans):
            break

    for utterance in corpus.utterances:
        if utterance.recording in broken:
            failures[utterance.name] = broken[utterance.recording]
    gone = _speakers(corpus.utterances) - _speakers(usable)
    only_copies = gone & _speakers(readable)
    left_out = {
        name: "only copies of other audio" if name in only_copies else "no usable recording"
        for name in sorted(gone)
    }
    notes_by_condition = {
        condition.name: [*split.notes, *_left_out_notes(left_out | dict(split.left_out))]
        for condition, split in splits.items()
    }
    distinct = dict.fromkeys(splits.values())
    checked = {split: _checked(split, copies, scans, corpus.name) for split in distinct}
    notes = [*attributed(notes_by_condition), *_copy_notes(readable, usable), *refusals]
    return ConditionSplits(
        {condition: checked[split] for condition, split in splits.items()}, notes, failures
    )


def _speakers(utterances: Sequence[Utterance]) -> set[str]:
    return {utterance.speaker for utterance in utterances}


def _splits(
    recipe: Recipe, corpus: Corpus, driver: Driver, failures: dict[str, str]
) -> tuple[dict[Condition, Split], list[Note]]:
    """The split of each condition that the corpus offers, and notes on the others."""

    def analyze(steps: Sequence[FrontStep], excerpts: Sequence[Excerpt]) -> Iterator[Frames | None]:
        speech = ShardedSpeech(tuple(excerpts), "enroll")
        view = View.of(speech, steps, Pipeline.sample_rate, driver.seed)
        batches = driver.workers.map(view.extractor(driver.store), speech.shards, "Finding speech")
        for shard, batch in zip(speech.shards, batches, strict=True):
            failures.update(shard.describe(batch.failures))
            yield from batch.frames

    splits, by_protocol = {}, {}
    refusals: dict[str, list[str]] = defaultdict(list)
    for condition in recipe.conditions:
        protocol = condition.protocol
        if protocol is None:
            message = (
                f"{recipe.path}: {corpus.name} is not a given split, so the recipe needs a "
                "[protocol] table with a name. `spkframe plugins` lists the protocols."
            )
            if corpus.conversations:
                message += ' To measure who speaks when, set task = "diarization".'
            raise SpkframeError(message)
        try:
            if step_key(protocol) not in by_protocol:
                rng = rng_for(recipe.seed, "protocol")
                by_protocol[step_key(protocol)] = protocol.cut(corpus, rng, analyze)
            splits[condition] = by_protocol[step_key(protocol)]
        except NotOffered as error:
            refusals[str(error)].append(condition.name)
    if not splits:
        raise NotOffered(next(iter(refusals)))
    notes = [
        Note("not_offered", "{names} did not run. {reason}", names=", ".join(names), reason=reason)
        for reason, names in refusals.items()
    ]
    return splits, notes


def _copy_notes(before: Sequence[Utterance], after: Sequence[Utterance]) -> list[Note]:
    """On the utterances that were dropped or shortened for holding copies."""
    kept = {utterance.name: utterance for utterance in after}
    dropped, trimmed = [], []
    for whole in before:
        if (rest := kept.get(whole.name)) is None:
            dropped.append(whole.name)
            continue
        stop = min(whole.stop, whole.recording.info.seconds)
        lost = rest.start - whole.start + stop - rest.stop
        if lost > SHARED_SECONDS:
            trimmed.append(f"{whole.name} (by {lost:.1f} s)")
    wordings = {
        "Left out as copies of other audio: {names}.": dropped,
        "Shortened, since a part is a copy of other audio: {names}.": trimmed,
    }
    return [
        Note("copies", wording, names=few(names, COPIES_SHOWN))
        for wording, names in wordings.items()
        if names
    ]


def _left_out_notes(reasons: dict[str, str]) -> list[Note]:
    """One for each reason. `reasons` is by speaker."""
    notes = []
    wording = "Left out ({reason}): {names}."
    for reason, speakers in grouped(reasons, reasons.__getitem__).items():
        names = first_names = ", ".join(speakers)
        if len(speakers) > 2 * LEFT_OUT_SHOWN:
            more = len(speakers) - LEFT_OUT_SHOWN
            first_names = f"{', '.join(speakers[:LEFT_OUT_SHOWN])} and {more} more"
        short = wording.format(reason=reason, names=first_names)
        notes.append(Note("left_out", wording, reason=reason, names=names, short=short))
    return notes
