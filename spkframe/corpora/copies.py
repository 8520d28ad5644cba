"""Which spans of a corpus hold the same audio, and the one place where repeats are dropped."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe.corpora.scanning import Scan
from spkframe.data.corpus import TOLERANCE, Excerpt, Span, Utterance
from spkframe.data.intervals import longest_part, without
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
        fingerprints = {recording.digest: scan.fingerprint for recording, scan in scans.items()}
        digests = list(fingerprints)
        # By digest: another recording's digest, then a start, stop and offset in seconds.
        self._links: dict[str, list[tuple[str, float, float, float]]] = defaultdict(list)
        if detector is None or not fingerprints:
            return
        for match in detector.find_copies(list(fingerprints.values())):
            first, second, offset = digests[match.first], digests[match.second], match.offset
            self._links[first].append((second, match.start, match.stop, offset))
            self._links[second].append((first, match.start + offset, match.stop + offset, -offset))

    def places(self, span: Span) -> Iterator[tuple[str, float, float, float]]:
        """Each place with the span's audio: a digest, start, stop and offset from the span."""
        with suppress(AudioError):
            if span.recording not in self._ignored:
                digest = span.recording.digest
                yield digest, span.start, span.stop, 0.0
                for other, copy_start, copy_stop, offset in self._links.get(digest, ()):
                    start, stop = max(copy_start, span.start), min(copy_stop, span.stop)
                    if start < stop:
                        yield other, start + offset, stop + offset, offset

    def shared(
        self, these: Sequence[Span], those: Sequence[Span], least: float = SHARED_SECONDS
    ) -> Iterator[tuple[int, int, float, float]]:
        """An index into each, and the start and stop in the second of the audio that they share."""
        by_digest = defaultdict(list)
        for index, span in enumerate(these):
            if place := next(self.places(span), None):  # The first is the span's own.
                digest, start, stop, _ = place
                by_digest[digest].append((start, stop, index))
        tables = {digest: np.array(rows).T for digest, rows in by_digest.items()}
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
        these_spans, these_owners = _spans_and_owners(these)
        those_spans, those_owners = _spans_and_owners(those)
        shared = self.shared(these_spans, those_spans)
        pairs = [(these_owners[first], those_owners[second]) for first, second, _, _ in shared]
        return list(dict.fromkeys(pairs))


def _spans_and_owners(excerpts: Sequence[Excerpt]) -> tuple[list[Span], list[int]]:
    """All their spans, and for each the index of its excerpt."""
    spans = [span for excerpt in excerpts for span in excerpt.spans]
    return spans, [index for index, excerpt in enumerate(excerpts) for _ in excerpt.spans]


def without_repeats(utterances: Sequence[Utterance], copies: Copies) -> list[Utterance]:
    """The utterances, shortened or dropped so that no audio is held twice.

    The longest recording keeps what it shares, as the others were probably cut from it. Audio
    under two speakers is kept by neither.
    """
    spans = [Span.of(utterance) for utterance in utterances]
    ranks = [(-span.recording.info.seconds, span.start, index) for index, span in enumerate(spans)]
    lost = defaultdict(list)
    for other, index, start, stop in copies.shared(spans, spans, TOLERANCE):
        if ranks[other] < ranks[index] or utterances[other].speaker != utterances[index].speaker:
            lost[index].append((start, stop))
    kept = []
    for index, utterance in enumerate(utterances):
        start, stop = utterance.start, min(utterance.stop, utterance.recording.info.seconds)
        least = min(MIN_REMAINDER_SECONDS, (stop - start) / 2)
        if index in lost:
            rest = without(np.array([[start, stop]]), np.array(lost[index]))
            start, stop = longest_part(rest).tolist()
        if (start, stop) == (utterance.start, utterance.stop):
            kept.append(utterance)
        elif stop - start > max(least, TOLERANCE):
            kept.append(replace(utterance, start=start, end=stop))
    return kept


def in_trials(pairs: Sequence[tuple[int, int]], trials: Trials | None) -> list[tuple[int, int]]:
    """Those (model, test) pairs that are trials."""
    if trials is None or trials.is_matrix or not pairs:
        return list(pairs)
    width = len(trials.tests)  # A pair is compared as one number, its place in a matrix.
    listed = trials.model.astype(np.int64) * width + trials.test
    are_trials = np.isin([model * width + test for model, test in pairs], listed)
    return list(compress(pairs, are_trials))
