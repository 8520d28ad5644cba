"""Fingerprints the recordings that a run uses, on its workers and through its cache."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate

from spkframe._utils.errors import AudioError
from spkframe._utils.hashing import digest
from spkframe._utils.hdf5 import Document
from spkframe.corpora.copies import Copies
from spkframe.corpora.fingerprints import RATE, Fingerprint, chunks_of, fingerprint, pack, unpack
from spkframe.data.arrays import Floats
from spkframe.data.corpus import Excerpt, Split
from spkframe.data.recording import Recording
from spkframe.engine.execution.decoding import Decoder, decode, is_compressed_as_is
from spkframe.engine.execution.sources import package_key, readers_key
from spkframe.engine.execution.store import Store
from spkframe.engine.pipeline.evaluation import Engine
from spkframe.engine.pipeline.sharing import open_recordings

TASK_SECONDS = 300
KEPT_SECONDS = 10 * 3600
"""So much lossless audio stays decoded for the run, at 115 MB an hour. Features need it next."""


@dataclass(eq=False)
class Fingerprints:
    """Grows with each call. Generated voices and stored embeddings are never fingerprinted."""

    engine: Engine
    synthetic: bool
    found: dict[Recording, Fingerprint] = field(default_factory=dict)
    unusable: dict[Recording, str] = field(default_factory=dict)
    """The cause, for each recording that cannot be read or is silent."""

    def open(self, recordings: Iterable[Recording]) -> None:
        self.unusable |= open_recordings(self.engine.workers, recordings)

    def add(self, recordings: Iterable[Recording]) -> bool:
        """Gives whether any was new. They must have been opened."""
        new = [
            each
            for each in dict.fromkeys(() if self.synthetic else recordings)
            if each not in self.found and each not in self.unusable and each.frames() is None
        ]
        groups, code = list(_groups(new)), digest(package_key("spkframe"), readers_key())
        task = partial(_cached, self.engine.store, code)
        totals = accumulate(sum(each.info.seconds for each in group) for group in groups)
        room = KEPT_SECONDS - sum(each.info.seconds for each in self.found)
        items = [(group, total <= room) for group, total in zip(groups, totals, strict=True)]
        documents = self.engine.workers.map(task, items, "Looking for copies")
        for group, document in zip(groups, documents, strict=True):
            causes, found = document.meta["causes"], unpack(document.arrays)
            for recording, cause, each in zip(group, causes, found, strict=True):
                if cause:
                    self.unusable[recording] = f"{recording}: {cause}"
                else:
                    self.found[recording] = each
        return bool(new)

    def copies(self) -> Copies:
        return Copies(self.found, self.unusable)


def recordings_of(split: Split) -> Iterator[Recording]:
    excerpts: Sequence[Excerpt] = (*split.enrolments, *split.tests, *split.background)
    yield from (span.recording for each in excerpts for span in each.spans)
    if split.tuning is not None:
        yield from recordings_of(split.tuning)


def _groups(recordings: Sequence[Recording]) -> Iterator[Sequence[Recording]]:
    start, seconds = 0, 0.0
    for stop, recording in enumerate(recordings, 1):
        seconds += recording.info.seconds
        if seconds >= TASK_SECONDS or stop == len(recordings):
            yield recordings[start:stop]
            start, seconds = stop, 0.0


def _cached(store: Store, code: str, item: tuple[Sequence[Recording], bool]) -> Document:
    group, keeps = item

    def chunks(decoder: Decoder, recording: Recording) -> Iterator[Floats]:
        if keeps and is_compressed_as_is(recording, RATE):
            return decode(store, recording, RATE)
        return decoder.read(recording, chunks_of(recording), RATE)

    def compute() -> Document:
        decoder, found, causes = Decoder(store), [], []
        for recording in group:
            try:
                found.append(fingerprint(chunks(decoder, recording)))
                causes.append("" if found[-1].sounding.any() else "silent")
            except AudioError as error:
                found.append(fingerprint([]))
                # Without the path, which may change while the cache lasts.
                causes.append(error.cause)
        return Document({"causes": causes}, pack(found))

    key = digest("fingerprints", code, [each.digest for each in group])
    return store.get("features", key, compute)
