"""The corpus `synthetic`, and the options that its name may carry."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from spkframe.plugin import Corpus, CorpusFormat, SpkframeError, Utterance, suggest
from spkframe_synthetic.recording import SyntheticSession
from spkframe_synthetic.voice import handset_of, sex_of

LIMITS = {
    "speakers": (1, 100_000),
    "sessions": (1, 100),
    "seconds": (1, 1800),
    "seed": (0, 2**32 - 1),
}
MAX_HOURS = 1000


@dataclass(frozen=True)
class _Options:
    speakers: int = 40
    sessions: int = 3
    seconds: int = 60
    seed: int = 0


class SyntheticVoices(CorpusFormat):
    """Generated voices: `synthetic`, or `synthetic:speakers=40,sessions=3,seconds=60,seed=0`.

    `seconds` is the length of a session. The first is twice as long, so that it can enrol alone.
    """

    name = "synthetic"
    priority = 100

    def recognises(self, location: str) -> bool:
        return location.partition(":")[0] == self.name

    def load(self, location: str) -> Corpus:
        options = _parse(location)
        hours = options.speakers * (options.sessions + 1) * options.seconds / 3600
        if hours > MAX_HOURS:
            raise SpkframeError(
                f"{location}: that is {hours:,.0f} hours of audio, and the limit is {MAX_HOURS:,}. "
                "Lower speakers, sessions or seconds."
            )
        return Corpus(location, tuple(_utterances(options)), synthetic=True)


def _parse(location: str) -> _Options:
    given: dict[str, int] = {}
    for setting in filter(str.strip, location.partition(":")[2].split(",")):
        key, _, text = (part.strip() for part in setting.partition("="))
        if key not in LIMITS:
            raise SpkframeError(f"{location}: there is no option '{key}'. {suggest(key, LIMITS)}")
        if key in given:
            raise SpkframeError(f"{location}: {key} is given twice. Keep one.")
        low, high = LIMITS[key]
        if not (text.isdecimal() and len(text) < 20 and low <= int(text) <= high):
            raise SpkframeError(
                f"{location}: {key} must be a whole number from {low} to {high}, not '{text}'. "
                f"For example: synthetic:{key}={getattr(_Options, key)}"
            )
        given[key] = int(text)
    return _Options(**given)


def _utterances(options: _Options) -> Iterator[Utterance]:
    for speaker in range(options.speakers):
        sex = sex_of(speaker)
        name = f"{sex}{speaker + 1:03}"
        for session in range(options.sessions):
            seconds = 2 * options.seconds if session == 0 else options.seconds
            recording = SyntheticSession(options.seed, speaker, session, seconds)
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
