"""Gives each condition of a recipe its split of the corpus."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from spkframe._utils.errors import NotOffered, SpkframeError
from spkframe._utils.hashing import digest, rng_for
from spkframe._utils.hdf5 import Document
from spkframe.corpora.bandwidth import measured_sample, usual_bandwidth
from spkframe.corpora.copies import SHARED_SECONDS, Copies, without_repeats
from spkframe.data.corpus import Corpus, Excerpt, Split, Utterance
from spkframe.data.frames import Frames
from spkframe.engine.execution.decoding import Decoder
from spkframe.engine.execution.keys import outer_key, readers_key, step_key, system_key
from spkframe.engine.pipeline.driver import Driver
from spkframe.engine.pipeline.speech import ShardedSpeech, ShardedSplit, View
from spkframe.plugin.registry import usual_detector
from spkframe.plugin.steps import FrontStep
from spkframe.plugin.system import Pipeline, learns_from
from spkframe.recipe import Condition, Recipe
from spkframe.runs.copy_check import Scans, recordings_of, without_leaks
from spkframe.runs.given import few, given_split, test_seconds

NAMES_SHOWN = 30


@dataclass(frozen=True, eq=False)
class CheckedSplit:
    sharded: ShardedSplit
    bandwidth: float
    """Hz; infinite if it is unknown."""
    tests_enrol: bool
    """Whether tests also enrol other models, as in a list of pairs."""


@dataclass(frozen=True, eq=False)
class ConditionSplits:
    splits: dict[Condition, CheckedSplit]
    notes: list[str]
    failures: dict[str, str]
    """Recordings that were too broken to be cut."""


def cut(recipe: Recipe, corpus: Corpus, driver: Driver) -> ConditionSplits:
    scans = Scans(driver, recipe.copy_detector, corpus.synthetic)
    return (_given if corpus.is_split else _by_protocols)(recipe, corpus, scans)


def _checked(split: Split, copies: Copies, scans: Scans, corpus: str) -> CheckedSplit:
    split, tests_enrol = without_leaks(split, copies, corpus)
    hertz = min(_bandwidth(excerpts, scans) for excerpts in (split.enrolments, split.tests))
    return CheckedSplit(ShardedSplit(split), hertz, tests_enrol)


def _bandwidth(excerpts: Sequence[Excerpt], scans: Scans) -> float:
    """Hz. Generated voices and stored embeddings have no limit."""
    recordings = {span.recording for each in excerpts for span in each.spans}
    if not (sample := measured_sample(recordings & scans.found.keys())):
        return math.inf
    digests = [each.digest for each in sample]
    key = digest("bandwidth", step_key(usual_detector()), readers_key(), digests)
    store = scans.driver.store

    def measure() -> Document:
        return Document({"hertz": usual_bandwidth(sample, Decoder(store).read)}, {})

    return float(store.get(key, measure).meta["hertz"])


def _given(recipe: Recipe, corpus: Corpus, scans: Scans) -> ConditionSplits:
    systems = [entry.system for each in recipe.conditions for entry in each.entries]
    sources = {source for system in systems for source in learns_from(system)}
    needed = [each for each in corpus.utterances if sources or each.role in ("enroll", "test")]
    scans.open(utterance.recording for utterance in needed)
    corpus = replace(corpus, utterances=tuple(needed))
    split = given_split(corpus, rng_for(recipe.seed, "protocol"), tuning="tuning" in sources)
    scans.add(recordings_of(split))
    checked = _checked(split, scans.copies(), scans, corpus.name)

    length = test_seconds(split.tests)
    lengths = {each.protocol.test_seconds for each in recipe.conditions if each.protocol}
    nearest = min(lengths, key=lambda each: (abs(each - length), each), default=None)
    distinct: dict[tuple[str, ...], Condition] = {}
    for each in recipe.conditions:
        if each.protocol is None or each.protocol.test_seconds == nearest:
            systems = [entry.system for entry in each.entries]
            distinct.setdefault(tuple(system_key(s) + outer_key(s) for s in systems), each)
    notes = list(checked.sharded.split.notes)
    if len(distinct) < len(recipe.conditions):
        dropped = ", ".join(c.name for c in recipe.conditions if c not in distinct.values())
        notes.append(
            f"The split has its own tests (median {length:.3g} s), so these conditions did not "
            f"run: {dropped}."
        )
    return ConditionSplits(dict.fromkeys(distinct.values(), checked), notes, {})


def _by_protocols(recipe: Recipe, corpus: Corpus, scans: Scans) -> ConditionSplits:
    """Only the audio that the protocols choose is read. If some proves unfit, they choose again."""
    scans.open(each.recording for each in corpus.utterances)
    failures: dict[str, str] = {}
    usable: list[Utterance] | None = None
    while True:
        copies, broken = scans.copies(), scans.unusable
        readable = [each for each in corpus.utterances if each.recording not in broken]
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
            raise kind(" ".join([str(error), *copied, "`spkframe corpus` lists them."])) from None
        if not scans.add(r for each in splits.values() for r in recordings_of(each)):
            break

    failures |= {u.name: broken[u.recording] for u in corpus.utterances if u.recording in broken}
    gone = {each.speaker for each in corpus.utterances} - {each.speaker for each in usable}
    only_copies = gone & {each.speaker for each in readable}
    left_out = {
        name: "only copies of other audio" if name in only_copies else "no usable recording"
        for name in sorted(gone)
    }
    notes_by_condition = {
        condition.name: [*each.notes, *_left_out_notes(left_out | dict(each.left_out))]
        for condition, each in splits.items()
    }
    distinct = dict.fromkeys(splits.values())
    checked = {each: _checked(each, copies, scans, corpus.name) for each in distinct}
    notes = [*attributed(notes_by_condition), *_copy_notes(readable, usable), *refusals]
    return ConditionSplits(
        {condition: checked[each] for condition, each in splits.items()}, notes, failures
    )


def _splits(
    recipe: Recipe, corpus: Corpus, driver: Driver, failures: dict[str, str]
) -> tuple[dict[Condition, Split], list[str]]:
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
            raise SpkframeError(
                f"{recipe.path}: {corpus.name} is not a given split, so the recipe needs a "
                "[protocol] table with a name. `spkframe plugins` lists the protocols."
                + ' To measure who speaks when, set task = "diarization".'
                * bool(corpus.conversations)
            )
        try:
            if step_key(protocol) not in by_protocol:
                rng = rng_for(recipe.seed, "protocol")
                by_protocol[step_key(protocol)] = protocol.cut(corpus, rng, analyze)
            splits[condition] = by_protocol[step_key(protocol)]
        except NotOffered as error:
            refusals[str(error)].append(condition.name)
    if not splits:
        raise NotOffered(next(iter(refusals)))
    return splits, [f"{', '.join(names)} did not run. {why}" for why, names in refusals.items()]


def attributed(notes: Mapping[str, Sequence[str]]) -> list[str]:
    """Each note once, after the names that it is true of unless that is all of them."""
    owners: dict[str, list[str]] = defaultdict(list)
    for name, sentences in notes.items():
        for sentence in dict.fromkeys(sentences):
            owners[sentence].append(name)
    return [
        sentence if len(names) == len(notes) else f"{', '.join(names)}: {sentence}"
        for sentence, names in owners.items()
    ]


def _copy_notes(before: Sequence[Utterance], after: Sequence[Utterance]) -> list[str]:
    kept = {each.name: each for each in after}
    dropped = [each.name for each in before if each.name not in kept]
    trimmed = []
    for each in before:
        if (rest := kept.get(each.name)) is not None:
            lost = rest.start - each.start + min(each.stop, each.recording.info.seconds) - rest.stop
            if lost > SHARED_SECONDS:
                trimmed.append(f"{each.name} (by {lost:.1f} s)")
    notes = {
        "Left out as copies of other audio": dropped,
        "Shortened, since a part is a copy of other audio": trimmed,
    }
    return [f"{what}: {few(names, NAMES_SHOWN)}." for what, names in notes.items() if names]


def _left_out_notes(left_out: dict[str, str]) -> list[str]:
    by_reason: dict[str, list[str]] = defaultdict(list)
    for speaker, reason in left_out.items():
        by_reason[reason].append(speaker)
    return [f"Left out ({reason}): {', '.join(names)}." for reason, names in by_reason.items()]
