"""Which spans of a corpus hold the same audio, and the one place where repeats are dropped."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe.corpora.scanning import Scan
from spkframe.data.corpus import TOLERANCE, Excerpt, Span, Utterance
from spkframe.data.recording import Recording
from spkframe.data.trials import Trials
from spkframe.plugin.experiments import CopyDetector
from spkframe.plugin.registry import bundled_plugins, registry

SHARED_SECONDS = 0.05
"""Spans that share less than this are not copies: neighbouring frames overlap by as much."""
MIN_REMAINDER_SECONDS = 0.5
"""What is left of a shortened utterance is dropped, unless it is this long or half of the whole."""


def default_detector() -> CopyDetector | None:
    """The bundled detector, so that installing a plugin changes no result."""
    detectors = registry().subclasses(CopyDetector)
    bundled = (name for name in detectors if registry().entries[name].plugin in bundled_plugins())
    return next((detectors[name]() for name in bundled), None)


class Copies:
    """Knows equal files by their digests, and other copies by the detector's fingerprints.

    Recordings that are `unusable`, being silent or unreadable, share nothing even if equal.
    """

    def __init__(
        self,
        detector: CopyDetector | None,
        scans: Mapping[Recording, Scan],
        unusable: Iterable[Recording] = (),
    ) -> None:
        self._ignored = set(unusable)
        distinct = {recording.digest: each.fingerprint for recording, each in scans.items()}
        digests = list(distinct)
        # By digest: another recording's digest, then a start, stop and offset in seconds.
        self._links: dict[str, list[tuple[str, float, float, float]]] = defaultdict(list)
        for match in detector.find_copies([*distinct.values()]) if detector and distinct else ():
            first, second, offset = digests[match.first], digests[match.second], match.offset
            self._links[first].append((second, match.start, match.stop, offset))
            self._links[second].append((first, match.start + offset, match.stop + offset, -offset))

    def places(self, span: Span) -> Iterator[tuple[str, float, float, float]]:
        """Each place with the span's audio: a digest, start, stop and offset from the span."""
        with suppress(AudioError):
            if span.recording not in self._ignored:
                digest = span.recording.digest
                yield digest, span.start, span.stop, 0.0
                for other, start, stop, offset in self._links.get(digest, ()):
                    start, stop = max(start, span.start), min(stop, span.stop)
                    if start < stop:
                        yield other, start + offset, stop + offset, offset

    def shared(
        self, these: Sequence[Span], those: Sequence[Span], least: float = SHARED_SECONDS
    ) -> Iterator[tuple[int, int, float, float]]:
        """An index into each, and the start and stop in the second of the audio that they share."""
        rows = defaultdict(list)
        for index, span in enumerate(these):
            if own := next(self.places(span), None):
                rows[own[0]].append((own[1], own[2], index))
        tables = {digest: np.array(each).T for digest, each in rows.items()}
        for second, span in enumerate(those):
            for digest, start, stop, offset in self.places(span):
                if digest in tables:
                    starts, stops, firsts = tables[digest]
                    starts, stops = np.maximum(starts, start), np.minimum(stops, stop)
                    for row in np.flatnonzero(stops - starts > least):
                        low, high = float(starts[row]), float(stops[row])
                        yield int(firsts[row]), second, low - offset, high - offset

    def overlaps(self, these: Sequence[Excerpt], those: Sequence[Excerpt]) -> list[tuple[int, int]]:
        """The indices of the pairs of excerpts that share audio."""
        owners = [
            [at for at, each in enumerate(side) for _ in each.spans] for side in (these, those)
        ]
        spans = [[span for each in side for span in each.spans] for side in (these, those)]
        found = self.shared(spans[0], spans[1])
        return list(dict.fromkeys((owners[0][one], owners[1][other]) for one, other, _, _ in found))


def without_repeats(utterances: Sequence[Utterance], copies: Copies) -> list[Utterance]:
    """The utterances, shortened or dropped so that no audio is held twice.

    The longest recording keeps what it shares, as the others were probably cut from it. Audio
    under two speakers is kept by neither.
    """
    spans = [Span.of(each) for each in utterances]
    ranks = [(-each.recording.info.seconds, each.start, at) for at, each in enumerate(utterances)]
    lost = defaultdict(list)
    for other, index, start, stop in copies.shared(spans, spans, TOLERANCE):
        if ranks[other] < ranks[index] or utterances[other].speaker != utterances[index].speaker:
            lost[index].append((start, stop))
    kept = []
    for index, each in enumerate(utterances):
        start, stop = each.start, min(each.stop, each.recording.info.seconds)
        least = min(MIN_REMAINDER_SECONDS, (stop - start) / 2)
        start, stop = _longest_gap(start, stop, lost[index])
        if (start, stop) == (each.start, each.stop):
            kept.append(each)
        elif stop - start > max(least, TOLERANCE):
            kept.append(replace(each, start=start, end=stop))
    return kept


def _longest_gap(
    start: float, stop: float, taken: list[tuple[float, float]]
) -> tuple[float, float]:
    gaps = []
    for low, high in [*sorted(taken), (stop, math.inf)]:
        gaps.append((start, min(low, stop)))
        start = max(start, high)
    return max(gaps, key=lambda gap: gap[1] - gap[0])


def in_trials(pairs: Sequence[tuple[int, int]], trials: Trials | None) -> list[tuple[int, int]]:
    """Those (model, test) pairs that are trials."""
    if trials is None or trials.is_matrix or not pairs:
        return list(pairs)
    listed = trials.model.astype(np.int64) * len(trials.tests) + trials.test
    found = np.isin([model * len(trials.tests) + test for model, test in pairs], listed)
    return [pair for pair, is_trial in zip(pairs, found, strict=True) if is_trial]
