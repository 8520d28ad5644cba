"""Scans the recordings that a run uses, and refuses test audio that a system would learn from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.hashing import digest
from spkframe._utils.hdf5 import Document
from spkframe._utils.text import counted
from spkframe.corpora.copies import Copies, in_trials
from spkframe.corpora.scanning import RATE, Scan, chunks_of, scan
from spkframe.data.arrays import Arrays
from spkframe.data.corpus import Excerpt, Split
from spkframe.data.recording import Recording
from spkframe.engine.execution.decoding import Decoder
from spkframe.engine.execution.keys import package_key, readers_key, step_key
from spkframe.engine.execution.store import Store
from spkframe.engine.pipeline.driver import Driver
from spkframe.plugin.experiments import CopyDetector

TASK_SECONDS = 300
"""Of audio, in one task for a worker and in one entry of the cache."""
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
    found: dict[Recording, Scan] = field(default_factory=dict)
    unusable: dict[Recording, str] = field(default_factory=dict)
    """The cause, for each recording that cannot be read or is silent."""

    def open(self, recordings: Iterable[Recording]) -> None:
        """Read every header and digest, which recordings remember."""
        distinct = list(dict.fromkeys(recordings))
        starts = range(0, len(distinct), OPENED_PER_TASK)
        groups = [distinct[start : start + OPENED_PER_TASK] for start in starts]
        opened = self.driver.workers.map(_opened, groups, "Checking recordings")
        results = (each for group in opened for each in group)
        for recording, (remembered, cause) in zip(distinct, results, strict=True):
            vars(recording).update(remembered)
            self.unusable |= {recording: cause} if cause else {}

    def add(self, recordings: Iterable[Recording]) -> bool:
        """Gives whether any was new. They must have been opened."""
        new = [
            each
            for each in dict.fromkeys(() if self.synthetic else recordings)
            if each not in self.found and each not in self.unusable and each.frames() is None
        ]
        groups, method = list(_groups(new)), self.detector and step_key(self.detector)
        code = digest(package_key("spkframe"), readers_key(), method)
        task = partial(_cached_scans, self.driver.store, self.detector, code)
        documents = self.driver.workers.map(task, groups, "Looking for copies")
        for group, document in zip(groups, documents, strict=True):
            found = _unpacked(document.arrays)
            for recording, cause in zip(group, document.meta["causes"], strict=True):
                if cause:
                    self.unusable[recording] = f"{recording}: {cause}"
                else:
                    self.found[recording] = next(found)
        return bool(new)

    def copies(self) -> Copies:
        return Copies(self.detector, self.found, self.unusable)


def recordings_of(split: Split) -> Iterator[Recording]:
    excerpts: Sequence[Excerpt] = (*split.enrolments, *split.tests, *split.background)
    yield from (span.recording for each in excerpts for span in each.spans)
    if split.tuning is not None:
        yield from recordings_of(split.tuning)


def _opened(group: list[Recording]) -> list[tuple[dict[str, Any], str]]:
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


def _groups(recordings: Sequence[Recording]) -> Iterator[Sequence[Recording]]:
    start, seconds = 0, 0.0
    for stop, recording in enumerate(recordings, 1):
        seconds += recording.info.seconds
        if seconds >= TASK_SECONDS or stop == len(recordings):
            yield recordings[start:stop]
            start, seconds = stop, 0.0


def _cached_scans(
    store: Store, detector: CopyDetector | None, code: str, group: Sequence[Recording]
) -> Document:
    def compute() -> Document:
        decoder, found, causes = Decoder(store), [], []
        for recording in group:
            try:
                each = scan(decoder.read(recording, chunks_of(recording), RATE), detector)
                found += [each] if each.has_sound.any() else []
                causes.append("" if each.has_sound.any() else "silent")
            except AudioError as error:
                # Without the path, which may change while the cache lasts.
                causes.append(error.cause)
        return Document({"causes": causes}, _packed(found))

    key = digest("scans", code, [each.digest for each in group])
    return store.get(key, compute)


def _packed(scans: Sequence[Scan]) -> Arrays:
    """Each kind of array joined end to end, since a few long arrays are quick to store."""
    rows = [
        {"has_sound": each.has_sound}
        | {f"fingerprint.{name}": array for name, array in each.fingerprint.items()}
        for each in scans
    ]
    packed = {}
    for name in rows[0] if rows else ():
        packed[name] = np.concatenate([row[name] for row in rows])
        packed[f"ends.{name}"] = np.cumsum([len(row[name]) for row in rows])
    return packed


def _unpacked(packed: Arrays) -> Iterator[Scan]:
    names = [name for name in packed if not name.startswith("ends.")]
    columns = [np.split(packed[name], packed[f"ends.{name}"][:-1]) for name in names]
    for arrays in zip(*columns, strict=True):
        row = dict(zip(names, arrays, strict=True))
        has_sound = row.pop("has_sound")
        yield Scan(has_sound, {name.partition(".")[2]: row[name] for name in row})


def without_leaks(split: Split, copies: Copies, corpus: str) -> tuple[Split, bool]:
    """The split, and whether its tests also enrol other models. A leak is an error."""
    tuning = () if split.tuning is None else (*split.tuning.enrolments, *split.tuning.tests)
    learned = (*split.background, *tuning)
    enrolled = copies.overlaps(split.enrolments, split.tests)
    leaking = in_trials(enrolled, split.trials)
    trials = split.trials
    if trials and not trials.is_matrix and 0 < len(leaking) <= MAX_SHARE_DROPPED * trials.test.size:
        split, leaking = _without_trials(split, leaking), []
    leaks = [(split.enrolments[model], split.tests[test]) for model, test in leaking]
    leaks += [(learned[each], split.tests[t]) for each, t in copies.overlaps(learned, split.tests)]
    if split.tuning is not None:
        others = split.tuning.background
        leaks += [(others[each], tuning[t]) for each, t in copies.overlaps(others, tuning)]
    if leaks:
        lines = [f"{corpus}: the same audio is on both sides of the protocol:"]
        lines += [
            f"  '{test.name}' ({test.spans[0].recording}) is also in '{other.name}'"
            for other, test in leaks[:LEAKS_SHOWN]
        ]
        lines += [f"  and {len(leaks) - LEAKS_SHOWN:,} more"] if len(leaks) > LEAKS_SHOWN else []
        lines += ["Remove it from one side. `spkframe corpus` lists every copy."]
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
    note = (
        f"Left out: {counted(int((~kept).sum()), 'trial')} with the same audio on both sides. "
        "`spkframe corpus` lists every copy."
    )
    return replace(split, trials=trials, notes=(*split.notes, note))
