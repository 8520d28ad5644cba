"""Gives each condition of a recipe its split of the corpus."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from spkframe._utils.errors import NotOffered, SpkframeError
from spkframe._utils.hashing import rng_for
from spkframe.data.corpus import Corpus, Utterance
from spkframe.data.excerpts import Excerpt, Split
from spkframe.data.frames import Frames
from spkframe.engine.evaluation import Engine
from spkframe.engine.keys import step_key, system_key
from spkframe.engine.sharing import decode_once, open_recordings
from spkframe.engine.speech import ShardedSpeech, ShardedSplit, View
from spkframe.plugin.steps import FrontStep
from spkframe.plugin.system import Pipeline, learns_from
from spkframe.recipe import Condition, Recipe
from spkframe.runs.given import given_split, test_seconds
from spkframe.runs.isolation import isolate
from spkframe.runs.overlap import check_no_shared_audio, identify

NAMES_SHOWN = 30


@dataclass(frozen=True, eq=False)
class Cut:
    materials: dict[Condition, ShardedSplit]
    notes: list[str]
    failures: dict[str, str]
    """Recordings that were too broken to be cut."""


def cut(recipe: Recipe, corpus: Corpus, engine: Engine) -> Cut:
    result = _given(recipe, corpus, engine) if corpus.is_split else _own(recipe, corpus, engine)
    distinct = dict.fromkeys(result.materials.values())
    tests_enrol = {each: check_no_shared_audio(each.split, corpus.name) for each in distinct}
    materials, notes = {}, list(result.notes)
    for condition, material in result.materials.items():
        if tests_enrol[material]:
            condition, changes = isolate(condition)
            notes += changes
        _check_sources(condition, material.split, corpus)
        materials[condition] = material
    return Cut(materials, list(dict.fromkeys(notes)), result.failures)


def _given(recipe: Recipe, corpus: Corpus, engine: Engine) -> Cut:
    systems = [entry.system for each in recipe.conditions for entry in each.entries]
    sources = {source for system in systems for source in learns_from(system)}
    needed = [each for each in corpus.utterances if sources or each.role in ("enroll", "test")]
    open_recordings(engine.workers, (utterance.recording for utterance in needed))
    corpus = replace(corpus, utterances=tuple(needed))
    split = given_split(corpus, rng_for(recipe.seed, "protocol"), tuning="tuning" in sources)

    length = test_seconds(split.tests)
    lengths = {each.protocol.test_seconds for each in recipe.conditions if each.protocol}
    nearest = min(lengths, key=lambda each: (abs(each - length), each), default=None)
    distinct: dict[tuple[str, ...], Condition] = {}
    for each in recipe.conditions:
        if each.protocol is None or each.protocol.test_seconds == nearest:
            distinct.setdefault(tuple(system_key(entry.system) for entry in each.entries), each)
    notes = list(split.notes)
    if len(distinct) < len(recipe.conditions):
        dropped = ", ".join(c.name for c in recipe.conditions if c not in distinct.values())
        notes.append(
            f"The split has its own tests (median {length:.3g} s), so these conditions did not "
            f"run: {dropped}."
        )
    return Cut(dict.fromkeys(distinct.values(), ShardedSplit(split)), notes, {})


def _own(recipe: Recipe, corpus: Corpus, engine: Engine) -> Cut:
    broken = open_recordings(engine.workers, (each.recording for each in corpus.utterances))
    failures = {
        each.name: broken[each.recording] for each in corpus.utterances if each.recording in broken
    }
    usable, notes = _without_copies([u for u in corpus.utterances if u.recording not in broken])
    gone = {each.speaker for each in corpus.utterances} - {each.speaker for each in usable}
    left_out = dict.fromkeys(sorted(gone), "no usable recording")
    corpus = replace(corpus, utterances=tuple(usable))

    def analyze(steps: Sequence[FrontStep], excerpts: Sequence[Excerpt]) -> Iterator[Frames | None]:
        speech = ShardedSpeech(tuple(excerpts), "enroll")
        view = View.of(speech, steps, Pipeline.sample_rate, engine.seed)
        decode_once(engine, [view])
        batches = engine.workers.map(view.extractor(engine.store), speech.shards, "Finding speech")
        for shard, batch in zip(speech.shards, batches, strict=True):
            failures.update(shard.describe(batch.failures))
            yield from batch.frames

    materials, by_protocol = {}, {}
    refusals: dict[str, list[str]] = defaultdict(list)
    for condition in recipe.conditions:
        protocol = condition.protocol
        if protocol is None:
            raise SpkframeError(
                f"{recipe.path}: {corpus.name} is not a given split, so the recipe needs a "
                "[protocol] table with a name. `spkframe plugins` lists the protocols."
            )
        try:
            if step_key(protocol) not in by_protocol:
                split = protocol.cut(corpus, rng_for(recipe.seed, "protocol"), analyze)
                by_protocol[step_key(protocol)] = ShardedSplit(split)
            materials[condition] = by_protocol[step_key(protocol)]
        except NotOffered as error:
            refusals[str(error)].append(condition.name)
    if not materials:
        raise NotOffered(next(iter(refusals)))
    notes += [f"{', '.join(names)} did not run. {cause}" for cause, names in refusals.items()]
    said = {
        condition.name: [*each.split.notes, *_left_out_notes(left_out | dict(each.split.left_out))]
        for condition, each in materials.items()
    }
    return Cut(materials, attributed(said) + notes, failures)


def attributed(notes: dict[str, list[str]]) -> list[str]:
    """Each note once, after the names that it is true of unless that is all of them."""
    owners: dict[str, list[str]] = defaultdict(list)
    for name, sentences in notes.items():
        for sentence in dict.fromkeys(sentences):
            owners[sentence].append(name)
    return [
        sentence if len(names) == len(notes) else f"{', '.join(names)}: {sentence}"
        for sentence, names in owners.items()
    ]


def _without_copies(utterances: list[Utterance]) -> tuple[list[Utterance], list[str]]:
    """One of each repeated utterance, or none if the copies disagree about who speaks."""
    copies: dict[tuple[str, float, float], list[Utterance]] = defaultdict(list)
    identities = identify(each.recording for each in utterances)
    for each in utterances:
        copies[identities[each.recording], each.start, each.stop].append(each)
    kept, dropped = [], []
    for group in copies.values():
        keep = int(len({each.speaker for each in group}) == 1)
        kept += group[:keep]
        dropped += [each.name for each in group[keep:]]
    more = f" and {len(dropped) - NAMES_SHOWN:,} more" if len(dropped) > NAMES_SHOWN else ""
    note = f"Left out as copies of other audio: {', '.join(dropped[:NAMES_SHOWN])}{more}."
    return kept, [note] if dropped else []


def _left_out_notes(left_out: dict[str, str]) -> list[str]:
    by_reason: dict[str, list[str]] = defaultdict(list)
    for speaker, reason in left_out.items():
        by_reason[reason].append(speaker)
    return [f"Left out ({reason}): {', '.join(names)}." for reason, names in by_reason.items()]


def _check_sources(condition: Condition, split: Split, corpus: Corpus) -> None:
    for entry in condition.entries:
        sources = learns_from(entry.system)
        if "tuning" in sources and split.tuning is None:
            missing, remedy = "tuning", "Add tune/, or at least four speakers to background/"
        elif (
            "background" in sources
            and not (split.tuning if split.tuning and "tuning" in sources else split).background
        ):
            missing, remedy = "background", "Add background/ to the split"
        else:
            continue
        if not corpus.is_split:
            remedy = f"Raise protocol.{missing}_share, or use a corpus with more speakers"
        raise SpkframeError(
            f"{corpus.name}: the system '{entry.family}' needs {missing} speakers, and there are "
            f"none. {remedy}; or choose other systems with --only."
        )
