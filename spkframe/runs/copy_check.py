"""Scans the recordings that a run uses, and refuses test audio that a system would learn from."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.hashing import digest
from spkframe._utils.hdf5 import Document
from spkframe._utils.notes import Note
from spkframe._utils.text import counted
from spkframe.corpora.copies import Copies, in_trials
from spkframe.corpora.scanning import RATE, Scan, chunks_of, scan
from spkframe.data.corpus import Split
from spkframe.data.recording import Recording
from spkframe.engine.execution.decoding import OnceDecoder
from spkframe.engine.execution.keys import package_key, readers_key, step_key
from spkframe.engine.execution.shards import Shard
from spkframe.engine.execution.store import Store
from spkframe.engine.pipeline.driver import Driver
from spkframe.engine.pipeline.sharing import ExtractShard
from spkframe.engine.pipeline.speech import ShardedSpeech, View
from spkframe.plugin.experiments import CopyDetector
from spkframe.report.rows import grouped
from spkframe.voices.storage.lists import PackedLists

TASK_SECONDS = 300
"""Of audio, in one task for a worker and in one entry of the cache."""
MOST_HELD_SECONDS = 900
"""A task that also makes features holds its recordings in memory, at 64 kB a second."""
OPENED_PER_TASK = 16
LEAKS_SHOWN = 5
MAX_SHARE_DROPPED = 0.01
"""A published list of pairs cannot be corrected by its user, and may well hold a few copies."""


@dataclass(eq=False)
class Scans:
    """The recordings scanned so far. Generated voices and stored embeddings are never scanned."""

    driver: Driver
    detector: CopyDetector | None
    synthetic: bool
    scanned: dict[Recording, Scan] = field(default_factory=dict)
    unusable: dict[Recording, str] = field(default_factory=dict)
    """The cause, for each recording that cannot be read or is silent."""

    def open(self, recordings: Iterable[Recording]) -> None:
        """Read every header and digest, which recordings remember."""
        distinct = list(dict.fromkeys(recordings))
        starts = range(0, len(distinct), OPENED_PER_TASK)
        groups = [distinct[start : start + OPENED_PER_TASK] for start in starts]
        opened = self.driver.workers.for_reading.map(_opened, groups, "Checking recordings")
        outcomes = chain.from_iterable(opened)
        for recording, (remembered, cause) in zip(distinct, outcomes, strict=True):
            vars(recording).update(remembered)
            if cause:
                self.unusable[recording] = cause

    def with_audio(self, recordings: Iterable[Recording]) -> list[Recording]:
        """The distinct ones that are real audio, and not known to be unusable."""
        return [
            recording
            for recording in dict.fromkeys(() if self.synthetic else recordings)
            if recording not in self.unusable and recording.frames() is None
        ]

    def add(self, recordings: Iterable[Recording], views: Iterable[View] = ()) -> bool:
        """Scans recordings that have been opened, and gives whether any was new.

        The frames of the `views` are cached on the way, so that their audio is decoded only once.
        """
        new = [each for each in self.with_audio(recordings) if each not in self.scanned]
        if not new:
            return False
        store = self.driver.store
        by_speech = grouped({view.key: view for view in views}.values(), lambda view: view.speech)
        extractions = [ExtractShard(of_speech, store) for of_speech in by_speech.values()]
        method = step_key(self.detector) if self.detector else None
        code = digest(package_key("spkframe"), readers_key(), method)
        job = partial(_cached_scans, store, self.detector, code, extractions)
        groups = list(_groups(new, list(by_speech)))
        workers = self.driver.workers_for(group.key(code) for group in groups)
        documents = workers.map(job, groups, "Looking for copies")
        for group, document in zip(groups, documents, strict=True):
            scans = _unpacked(document)
            for recording, cause in zip(group.recordings, document.meta["causes"], strict=True):
                if cause:
                    self.unusable[recording] = f"{recording}: {cause}"
                else:
                    self.scanned[recording] = next(scans)
        return True

    def copies(self) -> Copies:
        return Copies(self.detector, self.scanned, self.unusable)


def recordings_of(split: Split) -> Iterator[Recording]:
    excerpts = (*split.enrolments, *split.tests, *split.background)
    yield from (span.recording for excerpt in excerpts for span in excerpt.spans)
    if split.tuning is not None:
        yield from recordings_of(split.tuning)


def _opened(group: list[Recording]) -> list[tuple[dict[str, Any], str]]:
    """What each recording now remembers, as this may be another process, and why it failed."""
    outcomes = []
    for recording in group:
        known, cause = set(vars(recording)), ""
        try:
            _ = recording.info, recording.digest
        except AudioError as error:
            cause = str(error)
        remembered = {name: value for name, value in vars(recording).items() if name not in known}
        outcomes.append((remembered, cause))
    return outcomes


class _Group(NamedTuple):
    """The recordings that one task scans."""

    recordings: Sequence[Recording]
    shard: Shard | None = None
    speech: int = 0
    """A shard that is cut from them, and the number of the speech that it is of."""

    def key(self, code: str) -> str:
        return digest("scans", code, [recording.digest for recording in self.recordings])


def _groups(recordings: Sequence[Recording], speeches: Sequence[ShardedSpeech]) -> Iterator[_Group]:
    """Each goes with the first shard that uses it, unless that shard's are too long to hold."""
    lengths = {recording: recording.info.seconds for recording in recordings}
    for number, speech in enumerate(speeches):
        for shard in speech.shards:
            used = (span.recording for excerpt in shard.excerpts for span in excerpt.spans)
            held = {recording: lengths[recording] for recording in used if recording in lengths}
            if held and sum(held.values()) <= MOST_HELD_SECONDS:
                yield _Group(list(held), shard, number)
                for recording in held:
                    del lengths[recording]
    others, start, seconds = list(lengths), 0, 0.0
    for stop, recording in enumerate(others, 1):
        seconds += lengths[recording]
        if seconds >= TASK_SECONDS or stop == len(others):
            yield _Group(others[start:stop])
            start, seconds = stop, 0.0


def _cached_scans(
    store: Store,
    detector: CopyDetector | None,
    code: str,
    extractions: Sequence[ExtractShard],
    group: _Group,
) -> Document:
    """The scans of the usable recordings, and in `causes` why each is unusable, if it is."""

    def compute() -> Document:
        decoder, scans, causes = OnceDecoder(store), [], []
        for recording in group.recordings:
            try:
                if group.shard:
                    decoder.hold(recording, RATE)
                scanned = scan(decoder.read(recording, chunks_of(recording), RATE), detector)
                cause = "" if scanned.has_sound.any() else "silent"
            except AudioError as error:
                cause = error.cause  # Without the path, which may change while the cache lasts.
            causes.append(cause)
            if not cause:
                scans.append(scanned)
        if group.shard:
            with suppress(SpkframeError):  # The systems that it concerns will meet it again.
                extractions[group.speech](group.shard, decoder)
        lists = PackedLists({"causes": causes}, {})
        lists.put_models("sound", [{"has_sound": usable.has_sound} for usable in scans])
        lists.put_models("fingerprints", [usable.fingerprint for usable in scans])
        return Document(lists.meta, lists.arrays)

    return store.get(group.key(code), compute)


def _unpacked(document: Document) -> Iterator[Scan]:
    lists = PackedLists(document.meta, document.arrays)
    for sound, fingerprint in zip(lists.models("sound"), lists.models("fingerprints"), strict=True):
        assert sound is not None and fingerprint is not None
        yield Scan(sound["has_sound"], fingerprint)


def without_leaks(split: Split, copies: Copies, corpus: str) -> tuple[Split, bool]:
    """The split, and whether its tests also enrol other models. A leak is an error."""
    enrolled = copies.overlaps(split.enrolments, split.tests)
    trials = split.trials
    leaking = in_trials(enrolled, trials)
    if trials and not trials.is_matrix and 0 < len(leaking) <= MAX_SHARE_DROPPED * trials.test.size:
        split, leaking = _without_trials(split, leaking), []
    leaks = [(split.enrolments[model], split.tests[test]) for model, test in leaking]
    tuning = () if split.tuning is None else (*split.tuning.enrolments, *split.tuning.tests)
    sides = [((*split.background, *tuning), split.tests)]
    if split.tuning is not None:
        sides.append((split.tuning.background, tuning))
    for learned, scored in sides:
        pairs = copies.overlaps(learned, scored)
        leaks += [(learned[first], scored[second]) for first, second in pairs]
    if leaks:
        lines = [f"{corpus}: the same audio is on both sides of the protocol:"]
        lines += [
            f"  '{test.name}' ({test.spans[0].recording}) is also in '{other.name}'"
            for other, test in leaks[:LEAKS_SHOWN]
        ]
        if len(leaks) > LEAKS_SHOWN:
            lines.append(f"  and {len(leaks) - LEAKS_SHOWN:,} more")
        lines.append("Remove it from one side. `spkframe corpus` lists every copy.")
        raise SpkframeError("\n".join(lines))
    return split, bool(enrolled)


def _without_trials(split: Split, pairs: list[tuple[int, int]]) -> Split:
    assert split.trials is not None
    trials, width = split.trials, len(split.tests)
    listed = trials.model.astype(np.int64) * width + trials.test
    kept = ~np.isin(listed, [model * width + test for model, test in pairs])
    trials = replace(
        trials, model=trials.model[kept], test=trials.test[kept], target=trials.target[kept]
    )
    wording = (
        "Left out: {trials} with the same audio on both sides. `spkframe corpus` lists every copy."
    )
    note = Note("copies", wording, trials=counted(int((~kept).sum()), "trial"))
    return replace(split, trials=trials, notes=(*split.notes, note))
