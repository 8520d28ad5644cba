"""Whether two recordings are of one person."""

from itertools import product

from spkframe._utils.errors import SpkframeError
from spkframe.data.frames import Quality
from spkframe.engine.execution.workers import local_workers
from spkframe.engine.pipeline.clip import Clip
from spkframe.library.contents import StoredRecording
from spkframe.library.inputs import AudioInput, as_recording
from spkframe.library.recognizer import Recognizer, compare_sources
from spkframe.library.results import Match
from spkframe.library.screening import band_of, limits, screen
from spkframe.library.several_voices import each_voice
from spkframe.plugin.system import calibrator


def match(a: AudioInput, b: AudioInput, *, recognizer: Recognizer | None = None) -> Match:
    """With no library. Where several people speak, the two closest voices are judged."""
    recognizer = recognizer or Recognizer()
    contents, step = recognizer.contents, calibrator(recognizer.system)
    if step is None:
        raise SpkframeError(
            f"The system '{contents.name}' gives no likelihood ratios, so it cannot say whether "
            "two recordings match. Choose one that ends in a calibration."
        )

    def heard(clip: Clip) -> tuple[StoredRecording, Quality]:
        quality = screen(contents.system, clip)
        return StoredRecording.of("", quality, contents.enrolled.features(clip.frames)), quality

    def voices(sound: AudioInput) -> list[tuple[StoredRecording, Quality]]:
        return each_voice(heard, contents, as_recording(sound), 1)

    with local_workers(recognizer.jobs) as workers:
        in_a, in_b = workers.map(voices, [a, b], "Listening")
    pairs = list(product(in_a, in_b))
    ratios = [compare_sources(contents, first[0], second[0]) for first, second in pairs]
    llr, threshold = max(ratios), step.threshold(1)
    qualities = [quality for _, quality in pairs[ratios.index(llr)]]
    notes = [n for each in qualities for n in [*limits(each, band_of(each)), *step.doubts(1, each)]]
    notes += ["the closest of several voices"] * (len(pairs) > 1)
    return Match(
        llr > threshold, llr, threshold, tuple(dict.fromkeys(notes)), (len(in_a), len(in_b))
    )
