"""A system that indexes the hums of the fixture `talk`, and ways to look into an archive."""

from dataclasses import dataclass

from spkframe.plugin import ScoreNormalizer


@dataclass(frozen=True)
class Steep(ScoreNormalizer):
    """The cosine of two hums as a ratio."""

    name = "steep"
    calibrates = True

    def apply(self, scores):
        return 50 * (scores.values - 0.8)


SYSTEM = {
    "frontend": ["loud", "filterbank", "timbre"],
    "model": "centroid",
    "normalizers": ["steep"],
    "segmenter": "windows",
}


def cast(archive):
    """Each recording's people, in the order in which they first speak."""
    return {each.recording.path.stem: list(each.speakers) for each in archive.diarizations()}


def rows(archive, stem):
    (found,) = [each for each in archive.diarizations() if each.recording.path.stem == stem]
    return [(turn.start, turn.end, turn.speaker) for turn in found]
