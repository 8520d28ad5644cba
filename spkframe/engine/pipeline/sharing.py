"""Features that several systems need, computed in one pass over the audio before any runs."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from operator import itemgetter

from spkframe._utils.hashing import digest
from spkframe._utils.hdf5 import Document
from spkframe.data.scores import Cohort
from spkframe.engine.execution.decoding import Decoder
from spkframe.engine.execution.shards import MAX_SECONDS, Shard
from spkframe.engine.execution.store import Store
from spkframe.engine.pipeline.chain import Chain
from spkframe.engine.pipeline.driver import Driver, Row
from spkframe.engine.pipeline.features import SharedWork
from spkframe.engine.pipeline.fitting import background_views
from spkframe.engine.pipeline.scoring import WITH_COHORT_MODELS
from spkframe.engine.pipeline.speech import ShardedSpeech, ShardedSplit, View
from spkframe.plugin.steps import Use
from spkframe.plugin.system import System, cohorts, learns_from, pipelines


class ExtractShard:
    """Call it with a shard of some views' speech, to cache the frames of all of them."""

    def __init__(self, views: Iterable[View], store: Store) -> None:
        extractors = [view.extractor(store) for view in views]
        self._extractors = sorted(extractors, key=lambda extractor: len(extractor.chain.steps))
        self._branches = _branches([extractor.chain for extractor in extractors])

    def __call__(self, shard: Shard, decoder: Decoder | None = None) -> None:
        shard = shard.whole or shard
        # A very long excerpt is streamed instead, so that memory does not grow with it.
        shares = len(self._extractors) > 1 and shard.seconds <= 2 * MAX_SECONDS
        shared = SharedWork(self._branches) if shares else None
        for extractor in self._extractors:
            if not extractor.is_cached(shard):
                replace(extractor, shared=shared, decoder=decoder)(shard)


def views_of(driver: Driver, system: System, split: ShardedSplit) -> Iterator[View]:
    """All the speech that the system will read."""
    parts = (split, split.tuning) if "tuning" in learns_from(system) else (split,)
    for part in parts:
        for pipeline in pipelines(system):
            yield driver.view(pipeline, part.enrolments)
            yield driver.view(pipeline, part.tests)
            kinds = cohorts(pipeline)
            if kinds & WITH_COHORT_MODELS:
                yield driver.view(pipeline, part.cohort)
            without_cohorts = replace(pipeline, normalizers=())
            if Cohort.BACKGROUND_AUDIO in kinds or "background" in learns_from(without_cohorts):
                steps = len(pipeline.frontend)
                yield from background_views(driver, pipeline, part.background, steps)


def extract_shared(driver: Driver, uses: Sequence[tuple[Row, View]]) -> None:
    """Cache each view's frames, up to its first step that has yet to learn.

    A view is left until it is needed if it has nothing to learn, and no other begins as it does.
    """
    beginnings = Counter(view.first(view.chain.analyzed).key for _, view in uses)
    rows: dict[str, set[Row]] = defaultdict(set)
    by_speech: dict[ShardedSpeech, dict[str, View]] = defaultdict(dict)
    for row, view in uses:
        steps, analyzed = view.chain.steps, view.chain.analyzed
        unfitted = [i for i, step in enumerate(steps) if step.learns_from() and not step.state]
        count = min(unfitted, default=len(steps))
        if count >= analyzed and (unfitted or beginnings[view.first(analyzed).key] > 1):
            ready = view.first(count)
            rows[ready.key].add(row)
            by_speech[view.speech][ready.key] = ready
    by_use: dict[Use, dict[ShardedSpeech, list[View]]] = defaultdict(dict)
    for speech, views in by_speech.items():
        if new := [view for key, view in views.items() if _is_first_time(driver.store, key)]:
            by_use[speech.use][speech] = new
    for of_use in by_use.values():
        keys = [view.key for new in of_use.values() for view in new]
        extractions = [ExtractShard(new, driver.store) for new in of_use.values()]
        with driver.clock.charge(digest(keys), set().union(*(rows[key] for key in keys))):
            tasks = _side_by_side(list(of_use))
            deque(driver.workers.map(partial(_extract, extractions), tasks, "Features"), maxlen=0)


def _side_by_side(speeches: Sequence[ShardedSpeech]) -> list[list[tuple[int, Shard]]]:
    """Tasks of about one shard from each speech, after its number, that are equally far into it.

    Conditions cut the same recordings in different ways. A task then finds its audio in memory.
    """
    placed = []
    for number, speech in enumerate(speeches):
        starts = accumulate((shard.seconds for shard in speech.shards), initial=0.0)
        for shard, start in zip(speech.shards, starts, strict=False):
            placed.append((start / max(speech.seconds, 1), number, shard))
    ordered = [(number, shard) for _, number, shard in sorted(placed, key=itemgetter(0))]
    size = len(speeches)
    return [ordered[first : first + size] for first in range(0, len(ordered), size)]


def _extract(extractions: Sequence[ExtractShard], task: Sequence[tuple[int, Shard]]) -> None:
    for number, shard in task:
        extractions[number](shard)


def _is_first_time(store: Store, key: str) -> bool:
    """Whether no earlier run did this work in advance. If one did, its scores may be cached."""
    marker = digest("done in advance", key)
    if store.load(marker) is not None:
        return False
    store.save(marker, Document({}, {}))
    return True


def _branches(chains: Sequence[Chain]) -> set[str]:
    """The keys of the points from which the chains go on in several ways."""
    links = {link for chain in chains for link in pairwise(chain.keys)}
    return {key for key, ways in Counter(key for key, _ in links).items() if ways > 1}
