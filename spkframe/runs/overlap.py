"""Catches test audio that a system would also learn from."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.audio import AudioFile
from spkframe.data.excerpts import Excerpt, Split
from spkframe.data.recording import AudioInfo, Recording
from spkframe.data.trials import Trials
from spkframe.engine.decoding import Decoder
from spkframe.engine.store import Store
from spkframe.engine.takes import read_takes

TOLERANCE_SECONDS = 0.05
"""Neighbouring frames overlap, and so may spans that were cut between frames."""
SHOWN = 5

Identities = Mapping[Recording, str]
"""Equal for recordings of the same audio. Unusable recordings are absent."""


def check_no_shared_audio(split: Split, corpus: str) -> bool:
    """Refuse a leak. Gives whether tests also enrol other models, as in a list of pairs."""
    tuning = () if split.tuning is None else (*split.tuning.enrolments, *split.tuning.tests)
    learned = (*split.background, *tuning)
    identities = identify(
        s.recording for e in (*learned, *split.enrolments, *split.tests) for s in e.spans
    )
    enrolled = overlaps(split.enrolments, split.tests, identities)
    clashes = [
        *((split.enrolments[m], split.tests[t]) for m, t in in_trials(enrolled, split.trials)),
        *(
            (learned[each], split.tests[t])
            for each, t in overlaps(learned, split.tests, identities)
        ),
    ]
    if split.tuning is not None:
        others = split.tuning.background
        clashes += [(others[each], tuning[t]) for each, t in overlaps(others, tuning, identities)]
    lines = (
        f"  '{test.name}' ({test.spans[0].recording}) is also in '{other.name}'"
        for other, test in clashes
        if _has_sound(test)
    )
    if shown := list(islice(lines, SHOWN)):
        more = [f"  and up to {len(clashes) - SHOWN:,} more"] if len(clashes) > SHOWN else []
        advice = "Remove it from one side. `spkframe corpus` lists every copy."
        heading = f"{corpus}: the same audio is on both sides of the protocol:"
        raise SpkframeError("\n".join([heading, *shown, *more, advice]))
    return any(_has_sound(split.tests[test]) for _, test in enrolled)


def identify(recordings: Iterable[Recording]) -> Identities:
    """By the file's bytes or, for files of one length in several lossless formats, by samples."""
    identities: dict[Recording, str] = {}
    alike: dict[AudioInfo, list[AudioFile]] = defaultdict(list)
    for recording in dict.fromkeys(recordings):
        with suppress(AudioError):
            identities[recording] = recording.digest
            if isinstance(recording, AudioFile) and recording.seekable:
                alike[recording.info].append(recording)
    for info, files in alike.items():
        if len({file.path.suffix.lower() for file in files}) > 1:
            for file in files:
                with suppress(AudioError):
                    middle = max(0, info.seconds / 2 - 1)
                    (samples,) = file.read([(middle, middle + 2)], info.rate)
                    if np.ptp(samples) > 0:
                        identities[file] = f"{info} {hashlib.sha256(samples.data).hexdigest()}"
    return identities


def overlaps(
    learned: Sequence[Excerpt], tests: Sequence[Excerpt], identities: Identities
) -> list[tuple[int, int]]:
    """Indices of the pairs of excerpts that share audio."""
    rows: dict[str, list[tuple[float, float, int]]] = defaultdict(list)
    for identity, start, stop, index in _intervals(learned, identities):
        rows[identity].append((start, stop, index))
    tables = {identity: np.array(each).T for identity, each in rows.items()}
    pairs: dict[tuple[int, int], None] = {}
    for identity, start, stop, test in _intervals(tests, identities):
        if identity in tables:
            starts, stops, indices = tables[identity]
            shared = np.minimum(stops, stop) - np.maximum(starts, start) > TOLERANCE_SECONDS
            pairs |= dict.fromkeys((int(index), test) for index in indices[shared])
    return list(pairs)


def in_trials(pairs: Sequence[tuple[int, int]], trials: Trials | None) -> list[tuple[int, int]]:
    """Those (model, test) pairs that are trials."""
    if trials is None or trials.is_matrix or not pairs:
        return list(pairs)
    listed = trials.model.astype(np.int64) * len(trials.tests) + trials.test
    found = np.isin([model * len(trials.tests) + test for model, test in pairs], listed)
    return [pair for pair, is_trial in zip(pairs, found, strict=True) if is_trial]


def _intervals(
    excerpts: Sequence[Excerpt], identities: Identities
) -> Iterator[tuple[str, float, float, int]]:
    for index, excerpt in enumerate(excerpts):
        for span in excerpt.spans:
            if span.recording in identities:
                yield identities[span.recording], span.start, span.stop, index


def _has_sound(test: Excerpt) -> bool:
    """Two silent or broken files may be identical. They fail later, and leak nothing."""
    return any(read_takes(Decoder(Store()), test, 8_000, lambda span, error: None))
