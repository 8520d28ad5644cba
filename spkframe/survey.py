"""What a corpus holds, and everything that is wrong with it."""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from spkframe._utils.errors import AudioError
from spkframe._utils.progress import shown_progress
from spkframe.corpora.bandwidth import usual_bandwidth
from spkframe.corpora.copies import Copies, default_detector, in_trials
from spkframe.corpora.loading import describe_corpus
from spkframe.corpora.scanning import RATE, Scan, chunks_of, scan
from spkframe.data.corpus import Corpus, Excerpt, Span, Utterance
from spkframe.data.recording import MIN_RECORDING_SECONDS, Recording
from spkframe.engine.execution.workers import local_workers
from spkframe.plugin.experiments import CopyDetector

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
    bandwidth: float | None
    """Hz: where the sound of the median recording ends, which a sample rate can hide."""
    parts: Mapping[str, Part]
    """A given split's, by role."""
    trials: int | None
    target_trials: int | None
    problems: tuple[str, ...]


@dataclass(frozen=True)
class _Checked:
    problems: Sequence[str] = ()
    usable: bool = True
    scan: Scan | None = None


def survey(location: str | Path, *, jobs: int | None = None) -> Survey:
    """Reads all the audio."""
    corpus, detector = describe_corpus(location), default_detector()
    uses = defaultdict(list)
    for utterance in corpus.utterances:
        uses[utterance.recording].append(utterance)

    def check(utterances: Sequence[Utterance]) -> _Checked:
        return _Checked() if corpus.synthetic else _check(utterances, detector)

    with shown_progress() as progress, local_workers(jobs, progress) as workers:
        outcomes = workers.map(check, list(uses.values()), "Reading audio")
        checks = dict(zip(uses, outcomes, strict=True))
    usable = {recording for recording, checked in checks.items() if checked.usable}
    scans = {recording: checked.scan for recording, checked in checks.items() if checked.scan}
    copies = Copies(detector, scans, uses.keys() - usable)
    problems = [
        *corpus.problems,
        *(problem for checked in checks.values() for problem in checked.problems),
        *_leaked_tests(corpus, copies),
        *_repeated_audio(corpus, copies),
    ]
    whole = _part(corpus.utterances, usable)
    if whole.speakers == 1 and not corpus.problems:
        problems.append(
            f"{location}: its only speaker is '{corpus.utterances[0].speaker}'. If that is a "
            "folder of speakers, give it as the corpus."
        )
    roles = dict.fromkeys(utterance.role for utterance in corpus.utterances if utterance.role)
    return Survey(
        **vars(whole),
        name=corpus.name,
        synthetic=corpus.synthetic,
        recordings=len(uses),
        sample_rates=dict(sorted(Counter(recording.info.rate for recording in usable).items())),
        bandwidth=usual_bandwidth(scans) if scans else None,
        parts={
            role: _part([spoken for spoken in corpus.utterances if spoken.role == role], usable)
            for role in roles
        },
        trials=corpus.trials.target.size if corpus.trials else None,
        target_trials=int(corpus.trials.target.sum()) if corpus.trials else None,
        problems=tuple(problems),
    )


def _part(utterances: Sequence[Utterance], usable: Container[Recording]) -> Part:
    labelled = [utterance for utterance in utterances if utterance.session is not None]
    sessions = {(utterance.speaker, utterance.session) for utterance in labelled}
    spans = {(utterance.recording, utterance.start, utterance.end) for utterance in utterances}
    seconds = sum(
        max(min(end or math.inf, recording.info.seconds) - start, 0)
        for recording, start, end in spans
        if recording in usable
    )
    speakers = {utterance.speaker for utterance in utterances}
    return Part(len(speakers), len(sessions) or None, len(utterances), seconds / 3600)


def _check(utterances: Sequence[Utterance], detector: CopyDetector | None) -> _Checked:
    """Decodes the one recording that they are all from."""
    recording = utterances[0].recording
    try:
        info = recording.info
        if recording.frames() is not None:
            return _Checked()
        if info.seconds < MIN_RECORDING_SECONDS:
            raise AudioError(f"too short to judge ({info.seconds * 1000:.0f} ms).", recording)
        _ = recording.phones(), recording.digest
        scanned = scan(recording.read(chunks_of(recording), RATE), detector)
    except AudioError as error:
        return _Checked([str(error)], usable=False)
    if not scanned.has_sound.any():
        return _Checked([f"{recording}: silent."], usable=False)
    problems = [f"{recording}: {info.loss}"] if info.loss else []
    for utterance in utterances:
        segment = f"{recording}: the segment '{utterance.name}'"
        if utterance.start >= info.seconds or utterance.stop > info.seconds + OVERSHOOT_SECONDS:
            problems.append(f"{segment} goes past its end at {info.seconds:.2f} s.")
        elif not scanned.has_sound[int(utterance.start) : math.ceil(utterance.stop)].any():
            problems.append(f"{segment} is silent.")
    return _Checked(problems, scan=scanned)


def _leaked_tests(corpus: Corpus, copies: Copies) -> Iterator[str]:
    """Tests whose audio is also background, tuning, or in a model that they meet."""
    tests = [utterance for utterance in corpus.utterances if utterance.role == "test"]
    others = [utterance for utterance in corpus.utterances if utterance.role not in (None, "test")]
    overlaps = copies.overlaps(list(map(Excerpt.of, others)), list(map(Excerpt.of, tests)))
    pairs = [(others[other], tests[test]) for other, test in overlaps]
    if (trials := corpus.trials) is not None and not trials.is_matrix:
        # In a list of pairs, a test may share audio with a model that it never meets.
        number = {name: index for index, name in enumerate(trials.tests)}
        models_of = _models_of(corpus, trials.models)
        enrolled = {
            (model, number[test.name]): (other, test)
            for other, test in pairs
            if other.role == "enroll"
            for model in models_of[other.name if corpus.models else other.speaker]
        }
        pairs = [(other, test) for other, test in pairs if other.role != "enroll"]
        pairs += dict.fromkeys(enrolled[trial] for trial in in_trials(list(enrolled), trials))
    for other, test in pairs:
        yield (
            f"The test '{test.name}' ({test.recording}) has the same audio as the {other.role} "
            f"utterance '{other.name}' ({other.recording}). Keep it on one side only."
        )


def _models_of(corpus: Corpus, models: Sequence[str]) -> dict[str, list[int]]:
    """The models that each enrolment utterance, or else each speaker, is in."""
    numbers = defaultdict(list)
    for number, model in enumerate(models):
        for name in corpus.models.get(model, [model]):
            numbers[name].append(number)
    return numbers


def _repeated_audio(corpus: Corpus, copies: Copies) -> Iterator[str]:
    """The same audio under two speakers, or twice where a protocol could cut between the two."""
    utterances, named = corpus.utterances, set()
    spans = [Span.of(utterance) for utterance in utterances]
    for earlier, later, _, _ in copies.shared(spans, spans):
        first, second = utterances[earlier], utterances[later]
        same_times = (first.start, first.end) == (second.start, second.end)
        # Segments of one recording may overlap, as turns do.
        overlapping = first.recording == second.recording and not same_times
        clash = first.speaker != second.speaker
        if earlier >= later or overlapping or (later, clash) in named:
            continue
        named.add((later, clash))
        both = f"'{first.name}' ({first.recording}) and '{second.name}' ({second.recording})"
        if clash:
            yield (
                f"{both} are the same audio under two speakers, '{first.speaker}' and "
                f"'{second.speaker}'. Remove the wrong one."
            )
        elif not second.role:
            yield f"{both} are the same audio. Remove one."
