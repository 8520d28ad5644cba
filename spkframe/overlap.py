"""Catches test audio that a system would also learn from."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from spkframe.engine.decoding import Decoder
from spkframe.engine.store import Store
from spkframe.engine.takes import read_takes
from spkframe.errors import AudioError, SpkframeError
from spkframe.protocol import Excerpt, Split

TOLERANCE_SECONDS = 0.05
"""Neighbouring frames overlap, and so may spans that were cut between frames."""
SHOWN = 5


def check_no_shared_audio(split: Split, corpus: str) -> None:
    tuning = () if split.tuning is None else (*split.tuning.enrolments, *split.tuning.tests)
    learned = (*split.background, *tuning)
    found = [
        (split.tests[test], f"the background or tuning speech '{learned[other].name}'")
        for other, test in _overlaps(learned, split.tests)
    ]
    pairs = set(_overlaps(split.enrolments, split.tests))
    if pairs and split.trials is not None and not split.trials.is_matrix:
        # A list may use one utterance on both sides, but never within one trial.
        trials = split.trials
        pairs &= set(
            zip(np.ravel(trials.model).tolist(), np.ravel(trials.test).tolist(), strict=True)
        )
    found += [
        (split.tests[test], f"the enrolment of '{split.enrolments[model].name}'")
        for model, test in sorted(pairs)
    ]
    lines = (
        f"  the test '{test.name}' ({test.spans[0].recording}) is also in {other}"
        for test, other in found
        if _has_sound(test)
    )
    if shown := [line for line, _ in zip(lines, range(SHOWN), strict=False)]:
        more = [f"  and up to {len(found) - SHOWN:,} more"] if len(found) > SHOWN else []
        advice = "Remove it from one side. `spkframe corpus` lists every copy."
        heading = f"{corpus}: the same audio is on both sides of the protocol:"
        raise SpkframeError("\n".join([heading, *shown, *more, advice]))


def _overlaps(learned: Sequence[Excerpt], tests: Sequence[Excerpt]) -> list[tuple[int, int]]:
    """Indices of the pairs of excerpts that share audio."""
    by_digest: dict[str, list[tuple[float, float, int]]] = defaultdict(list)
    for digest, start, stop, index in _intervals(learned):
        by_digest[digest].append((start, stop, index))
    tables = {digest: np.array(rows).T for digest, rows in by_digest.items()}
    pairs: dict[tuple[int, int], None] = {}
    for digest, start, stop, test in _intervals(tests):
        if digest in tables:
            starts, stops, indices = tables[digest]
            shared = np.minimum(stops, stop) - np.maximum(starts, start) > TOLERANCE_SECONDS
            pairs |= dict.fromkeys((int(index), test) for index in indices[shared])
    return list(pairs)


def _intervals(excerpts: Sequence[Excerpt]) -> Iterator[tuple[str, float, float, int]]:
    for index, excerpt in enumerate(excerpts):
        for span in excerpt.spans:
            with suppress(AudioError):
                yield span.recording.digest, span.start, span.stop, index


def _has_sound(test: Excerpt) -> bool:
    """Two silent or broken files may be identical. They fail later, and leak nothing."""
    return any(read_takes(Decoder(Store()), test, 8_000, lambda span, error: None))
