"""The corpus `synthetic`, and the options that its name may carry."""

from collections.abc import Iterator
from itertools import pairwise

from spkframe.plugin import Corpus, CorpusFormat, SpkframeError, Utterance, suggest
from spkframe_synthetic.recording import SyntheticSession
from spkframe_synthetic.voice import handset_of, sex_of

DEFAULTS = {"speakers": 40, "sessions": 3, "seconds": 60, "seed": 0}
LIMITS = {
    "speakers": (1, 100_000),
    "sessions": (1, 100),
    "seconds": (1, 1800),
    "seed": (0, 2**32 - 1),
}
MAX_HOURS = 1000


class SyntheticVoices(CorpusFormat):
    """Generated voices: `synthetic`, or `synthetic:speakers=40,sessions=3,seconds=60,seed=0`.

    `seconds` is the length of a session. The first is twice as long, so that it can enrol alone.
    """

    name = "synthetic"
    priority = 100

    def recognises(self, location: str) -> bool:
        return location.partition(":")[0] == self.name

    def load(self, location: str) -> Corpus:
        options = read_options(location, DEFAULTS, LIMITS)
        hours = options["speakers"] * (options["sessions"] + 1) * options["seconds"] / 3600
        if hours > MAX_HOURS:
            raise SpkframeError(
                f"{location}: that is {hours:,.0f} hours of audio, and the limit is {MAX_HOURS:,}. "
                "Lower speakers, sessions or seconds."
            )
        return Corpus(location, tuple(_utterances(**options)), synthetic=True)


def read_options(
    location: str, defaults: dict[str, int], limits: dict[str, tuple[int, int]]
) -> dict[str, int]:
    corpus, _, settings = location.partition(":")
    given: dict[str, int] = {}
    for setting in filter(str.strip, settings.split(",")):
        key, _, text = (part.strip() for part in setting.partition("="))
        if key not in limits:
            raise SpkframeError(f"{location}: there is no option '{key}'. {suggest(key, limits)}")
        if key in given:
            raise SpkframeError(f"{location}: {key} is given twice. Keep one.")
        low, high = limits[key]
        if not (text.isdecimal() and len(text) < 20 and low <= int(text) <= high):
            raise SpkframeError(
                f"{location}: {key} must be a whole number from {low} to {high}, not '{text}'. "
                f"For example: {corpus}:{key}={defaults[key]}"
            )
        given[key] = int(text)
    return defaults | given


def _utterances(speakers: int, sessions: int, seconds: int, seed: int) -> Iterator[Utterance]:
    for speaker in range(speakers):
        sex = sex_of(speaker)
        name = f"{sex}{speaker + 1:03}"
        for session in range(sessions):
            length = 2 * seconds if session == 0 else seconds
            recording = SyntheticSession(seed, speaker, session, length)
            label = f"s{session + 1}"
            for number, (start, end) in enumerate(pairwise(recording.edges), 1):
                yield Utterance(
                    f"{name}-{label}-{number:03}",
                    name,
                    recording,
                    start,
                    end,
                    session=label,
                    sex=sex,
                    handset=f"h{handset_of(speaker, session) + 1}",
                )
