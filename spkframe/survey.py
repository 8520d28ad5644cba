"""What a corpus holds, and everything that is wrong with it."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe.corpora import describe_corpus
from spkframe.data.corpus import Corpus, Utterance
from spkframe.data.recording import Recording
from spkframe.engine.takes import MIN_RECORDING_SECONDS, SILENT_RANGE
from spkframe.engine.workers import core_count
from spkframe.runs.given import singly
from spkframe.runs.overlap import Identities, in_trials, overlaps

CHUNK_SECONDS = 60
# Segment times are often rounded up past the end of their recording.
OVERSHOOT_SECONDS = 0.5


@dataclass(frozen=True)
class Part:
    speakers: int
    sessions: int | None
    """None if the corpus does not say."""
    utterances: int
    hours: float
    """Of the audio that reads."""


@dataclass(frozen=True)
class Survey(Part):
    name: str
    synthetic: bool
    recordings: int
    sample_rates: Mapping[int, int]
    """How many recordings have each rate in Hz."""
    parts: Mapping[str, Part]
    """A given split's, by role."""
    trials: int | None
    target_trials: int | None
    problems: tuple[str, ...]


@dataclass
class _Heard:
    fingerprint: str | None = None
    """Of the samples, so that a copy in another lossless format has it too. None is unusable."""
    problems: list[str] = field(default_factory=list)


def survey(location: str | Path, progress: Callable[[int, int], object] | None = None) -> Survey:
    """Reads all the audio. `progress` gets the number of recordings done, and their total."""
    corpus = describe_corpus(location)
    uses = defaultdict(list)
    for utterance in corpus.utterances:
        uses[utterance.recording].append(utterance)
    heard: dict[Recording, _Heard] = {}
    with ThreadPoolExecutor(core_count()) as threads:
        for recording, result in zip(uses, threads.map(_listen, uses.values()), strict=True):
            heard[recording] = result
            if progress:
                progress(len(heard), len(uses))
    usable = {each: result.fingerprint for each, result in heard.items() if result.fingerprint}
    problems = [
        *corpus.problems,
        *(problem for result in heard.values() for problem in result.problems),
        *_shared(corpus, usable),
        *_copies(corpus, usable),
    ]
    whole = _part(corpus.utterances, usable)
    if whole.speakers == 1 and not corpus.problems:
        problems.append(
            f"{location}: its only speaker is '{corpus.utterances[0].speaker}'. If that is a "
            "folder of speakers, give it as the corpus."
        )
    roles = dict.fromkeys(each.role for each in corpus.utterances if each.role)
    return Survey(
        **vars(whole),
        name=corpus.name,
        synthetic=corpus.synthetic,
        recordings=len(uses),
        sample_rates=dict(sorted(Counter(each.info.rate for each in usable).items())),
        parts={
            role: _part([each for each in corpus.utterances if each.role == role], usable)
            for role in roles
        },
        trials=corpus.trials.target.size if corpus.trials else None,
        target_trials=int(corpus.trials.target.sum()) if corpus.trials else None,
        problems=tuple(problems),
    )


def _part(utterances: Sequence[Utterance], usable: Mapping[Recording, str]) -> Part:
    sessions = {(each.speaker, each.session) for each in utterances if each.session is not None}
    spans = {(each.recording, each.start, each.end) for each in utterances}
    seconds = sum(
        max(min(end or math.inf, recording.info.seconds) - start, 0)
        for recording, start, end in spans
        if recording in usable
    )
    speakers = {each.speaker for each in utterances}
    return Part(len(speakers), len(sessions) or None, len(utterances), seconds / 3600)


def _listen(utterances: Sequence[Utterance]) -> _Heard:
    """Decodes the one recording that they are all from."""
    recording, fingerprint = utterances[0].recording, hashlib.sha256()
    try:
        info = recording.info
        if info.seconds < MIN_RECORDING_SECONDS:
            raise AudioError(f"{recording}: too short to judge ({info.seconds * 1000:.0f} ms).")
        recording.phones()
        chunks = list(pairwise([*range(0, math.ceil(info.seconds), CHUNK_SECONDS), info.seconds]))
        sounding: list[bool] = []
        for samples in recording.read(chunks, info.rate):
            fingerprint.update(samples.tobytes())
            seconds = (samples[at : at + info.rate] for at in range(0, len(samples), info.rate))
            sounding += [bool(np.ptp(second) > SILENT_RANGE) for second in seconds]
    except AudioError as error:
        return _Heard(None, [str(error)])
    if not any(sounding):
        return _Heard(None, [f"{recording}: silent."])
    problems = []
    for each in utterances:
        if each.start >= info.seconds or each.stop > info.seconds + OVERSHOOT_SECONDS:
            problems.append(
                f"{recording}: the segment '{each.name}' goes past its end at {info.seconds:.2f} s."
            )
        elif not any(sounding[int(each.start) : math.ceil(each.stop)]):
            problems.append(f"{recording}: the segment '{each.name}' is silent.")
    return _Heard(fingerprint.hexdigest(), problems)


def _shared(corpus: Corpus, identities: Identities) -> Iterator[str]:
    """Tests whose audio is also background, tuning, or in a model that they meet."""
    tests = [each for each in corpus.utterances if each.role == "test"]
    others = [each for each in corpus.utterances if each.role not in (None, "test")]
    pairs = [(others[o], tests[t]) for o, t in overlaps(singly(others), singly(tests), identities)]
    if (trials := corpus.trials) is not None and not trials.is_matrix:
        number = {name: at for at, name in enumerate(trials.tests)}
        models_of = _models_of(corpus, trials.models)
        enrolled = {
            (model, number[test.name]): (other, test)
            for other, test in pairs
            if other.role == "enroll"
            for model in models_of[other.name if corpus.models else other.speaker]
        }
        pairs = [pair for pair in pairs if pair[0].role != "enroll"]
        pairs += dict.fromkeys(enrolled[each] for each in in_trials(list(enrolled), trials))
    for other, test in pairs:
        yield (
            f"The test '{test.name}' ({test.recording}) has the same audio as the {other.role} "
            f"utterance '{other.name}' ({other.recording}). Keep it on one side only."
        )


def _models_of(corpus: Corpus, models: Sequence[str]) -> dict[str, list[int]]:
    """The models that each enrolment utterance, or else each speaker, is in."""
    found = defaultdict(list)
    for at, model in enumerate(models):
        for name in corpus.models.get(model, [model]):
            found[name].append(at)
    return found


def _copies(corpus: Corpus, identity: Mapping[Recording, str]) -> Iterator[str]:
    """Identical audio under two speakers, or twice where a protocol could cut between the two."""
    seen: dict[tuple[str, float, float], Utterance] = {}
    for each in corpus.utterances:
        if each.recording not in identity:
            continue
        first = seen.setdefault((identity[each.recording], each.start, each.stop), each)
        both = f"'{first.name}' ({first.recording}) and '{each.name}' ({each.recording})"
        if first.speaker != each.speaker:
            yield (
                f"{both} are the same audio under two speakers, '{first.speaker}' and "
                f"'{each.speaker}'. Remove the wrong one."
            )
        elif first is not each and not each.role:
            yield f"{both} are the same audio. Remove one."
