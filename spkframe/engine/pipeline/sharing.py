"""Work that several systems need, done once before any of them runs."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from spkframe._utils.errors import AudioError
from spkframe._utils.hashing import digest
from spkframe._utils.hdf5 import Document
from spkframe.data.recording import Recording
from spkframe.engine.execution import decoding
from spkframe.engine.execution.keys import readers_key
from spkframe.engine.execution.shards import MAX_SECONDS, Shard
from spkframe.engine.execution.store import Store
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.driver import Driver, Row
from spkframe.engine.pipeline.features import Extractor, SharedWork
from spkframe.engine.pipeline.speech import ShardedSpeech, View

RECORDINGS_PER_TASK = 16


def _in_groups(recordings: Iterable[Recording]) -> list[list[Recording]]:
    distinct = list(dict.fromkeys(recordings))
    starts = range(0, len(distinct), RECORDINGS_PER_TASK)
    return [distinct[start : start + RECORDINGS_PER_TASK] for start in starts]


def open_recordings(workers: Workers, recordings: Iterable[Recording]) -> dict[Recording, str]:
    """Read every header and digest, which recordings remember. Gives the causes of failures."""
    groups = _in_groups(recordings)
    failures: dict[Recording, str] = {}
    opened = workers.map(_open, groups, "Checking recordings")
    for group, results in zip(groups, opened, strict=True):
        for recording, (remembered, cause) in zip(group, results, strict=True):
            vars(recording).update(remembered)
            failures |= {recording: cause} if cause else {}
    return failures


def _open(group: list[Recording]) -> list[tuple[dict[str, Any], str]]:
    """What each recording now remembers, as this may be another process, and why it failed."""
    results = []
    for recording in group:
        before, cause = set(vars(recording)), ""
        try:
            _ = recording.info, recording.digest
        except AudioError as error:
            cause = str(error)
        results.append(({k: v for k, v in vars(recording).items() if k not in before}, cause))
    return results


def decode_once(driver: Driver, views: Iterable[View]) -> None:
    """Decode the compressed recordings, so that no system's time includes it."""
    by_rate: dict[int, dict[Recording, None]] = defaultdict(dict)
    for speech, rate in dict.fromkeys((view.speech, view.chain.rate) for view in views):
        if not _is_first_time(driver.store, digest(speech.key, rate, readers_key())):
            continue
        spans = (span for excerpt in speech.excerpts for span in excerpt.spans)
        by_rate[rate] |= dict.fromkeys(span.recording for span in spans)
    for rate, recordings in by_rate.items():
        missing = [each for each in recordings if not _is_ready(driver.store, each, rate)]
        task = partial(_decode, driver.store, rate)
        deque(driver.workers.map(task, _in_groups(missing), "Decoding"), maxlen=0)


def _is_first_time(store: Store, key: str) -> bool:
    """Whether no earlier run did this work in advance. If one did, its results may be cached."""
    marker = digest("done in advance", key)
    if store.load(marker) is not None:
        return False
    store.save(marker, Document({}, {}))
    return True


def _is_ready(store: Store, recording: Recording, rate: int) -> bool:
    try:
        return decoding.is_ready(store, recording, rate)
    except AudioError:
        return True


def _decode(store: Store, rate: int, group: list[Recording]) -> None:
    for recording in group:
        with suppress(AudioError):  # It is reported with the excerpts that need it.
            deque(decoding.decode(store, recording, rate), maxlen=0)


def extract_shared_prefixes(driver: Driver, uses: Sequence[tuple[Row, View]]) -> None:
    """Cache the frames at each point where systems' frontends start to differ, or to learn.

    A view counts only up to its first step that has yet to learn.
    """
    rows: dict[str, set[Row]] = defaultdict(set)
    paths, learning = [], {}  # A path is a view after one step, after two steps, and so on.
    for row, view in uses:
        steps = view.chain.steps
        ready = next(
            (i for i, s in enumerate(steps) if s.learns_from() and not s.state), len(steps)
        )
        path = [view.first(count) for count in range(view.chain.analyzed, ready + 1)]
        paths.append(path)
        if path and ready < len(steps):
            learning[path[-1].key] = path[-1]
        for prefix in path:
            rows[prefix.key].add(row)
    onward: dict[str, set[str | None]] = defaultdict(set)  # What follows each prefix.
    wanted = dict(learning)
    for path in paths:
        for prefix, longer in zip(path, [*path[1:], None], strict=False):
            onward[prefix.key].add(longer.key if longer else None)
            if len(rows[prefix.key]) > max(1, len(rows[longer.key]) if longer else 0):
                wanted[prefix.key] = prefix
    branches = {p.key: p for path in paths for p in path if len(onward[p.key]) > 1}
    for path in paths:
        # Where all that follows a branch is cached, the branch itself need only be in memory.
        for last in [each for each in path if each.key in wanted or each.key in branches][-1:]:
            wanted[last.key] = last

    by_speech: dict[ShardedSpeech, dict[str, View]] = defaultdict(dict)
    for key, view in sorted(wanted.items(), key=lambda item: len(item[1].chain.steps)):
        if _is_first_time(driver.store, key):
            by_speech[view.speech][key] = view
    for speech, views in by_speech.items():
        extractors = [view.extractor(driver.store) for view in views.values()]
        held = {p.chain.keys[-1] for p in branches.values() if p.speech.key == speech.key}
        with driver.clock.charge(digest([*views]), set().union(*(rows[key] for key in views))):
            task = partial(_extract, extractors, held)
            deque(driver.workers.map(task, speech.shards, "Features"), maxlen=0)


def _extract(extractors: Sequence[Extractor], branches: set[str], shard: Shard) -> None:
    shard = shard.whole or shard
    # A very long excerpt is streamed instead, so that memory does not grow with it.
    shares = len(extractors) > 1 and shard.seconds <= 2 * MAX_SECONDS
    shared = SharedWork(branches) if shares else None
    for extractor in extractors:
        if not extractor.is_cached(shard):
            replace(extractor, shared=shared)(shard)
