"""Adding recordings to a library's speakers. One bad recording stops no other.

Each is cut down to one person's speech, and checked against what the library already has.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.text import counted
from spkframe.audio import AudioFile
from spkframe.data.arrays import Floats
from spkframe.data.corpus import Span
from spkframe.data.intervals import merged, overlapped, without
from spkframe.data.recording import Recording
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.diarization.sides import speech_by_side
from spkframe.engine.pipeline.enrolled import FramesByPipeline
from spkframe.engine.pipeline.speech import Clip
from spkframe.library.additions import (
    OTHER_PERSON_RATIO,
    Addition,
    Spans,
    names_of_one_voice,
    unlike_their_speakers,
    with_additions,
)
from spkframe.library.contents import (
    ID_LENGTH,
    Contents,
    Provenance,
    StoredRecording,
    on_channel,
    path_digest,
    spans_digest,
)
from spkframe.library.decisions import clips_by_voice, speech_quality
from spkframe.library.inputs import PathLike, clip_of, distinct_files
from spkframe.library.results import Enrolment
from spkframe.library.thresholds import TESTS_PER_SPEAKER
from spkframe.plugin.diarization import TwoChannelRule
from spkframe.plugin.registry import usual_step
from spkframe.runs.systems import TEST_SECONDS

MAX_LISTED_PROBLEMS = 10
MAIN_VOICE_SHARE = 0.75
"""Of the speech. If no voice has this much, it is unclear which one the name is meant for."""
ROUNDING_SECONDS = 0.005
"""Turns in a list overlap by less only because their times were rounded."""


def add(
    contents: Contents, given: Sequence[tuple[str, Spans]], workers: Workers, *, force: bool
) -> tuple[Contents, Enrolment]:
    """`given` has each speaker's name and speech. `force` skips the checks that it is theirs."""
    alone, marked, errors = _without_overlaps(given)
    fresh, repeated, problems = _without_repeats(contents, alone, force=force)
    errors += problems

    def extracted(labelled: tuple[str, Spans]) -> Addition | str:
        name, spans = labelled
        try:
            found = _extract(contents, spans, force=force, jobs=workers.jobs)
        except AudioError as error:
            return str(error)
        return Addition(name, spans[0].recording, *found, marked.get(labelled))

    results = list(workers.map(extracted, fresh, "Reading"))
    errors += [each for each in results if isinstance(each, str)]
    new = [each for each in results if isinstance(each, Addition)]
    confirmed = {key for key, _ in repeated}
    # A correction is not checked against the mistake that it corrects.
    rest, replaced = _without_relabelled(contents, new, confirmed, workers)
    unlike = {} if force else unlike_their_speakers(rest, new, workers)
    if refused := [each for each, ratio in unlike.items() if ratio < OTHER_PERSON_RATIO]:
        for each in refused:
            reference = "" if each.name in rest.recordings else "the other recordings of "
            errors.append(
                f"{each.recording}: this does not sound like {reference}'{each.name}', so it was "
                "not added. If it is them, add --force."
            )
        new = [each for each in new if each not in refused]
        rest, replaced = _without_relabelled(contents, new, confirmed, workers)
    changed, failures = with_additions(rest, new, workers) if new else (contents, {})
    errors += [f"'{name}' could not be enrolled: {cause}" for name, cause in failures.items()]
    notes = [
        *(note for each in new for note in each.notes),
        *(
            f"{each.recording}: added, although it sounds unlike '{each.name}'. If it is someone "
            "else, take it out with `spkframe speakers LIBRARY --remove-recording`."
            for each in new
            if each in unlike
        ),
        *replaced,
        *(
            f"'{name}' has no speech left, and was removed."
            for name in contents.recordings
            if name not in changed.recordings
        ),
        *(
            f"'{name}' sounds like '{other}'. If they are one person, use `speakers --rename`."
            for name, other in names_of_one_voice(rest, changed)
        ),
    ]
    added = dict(Counter(each.name for each in new if each.name not in failures))
    skipped = tuple(str(recording) for _, recording in repeated)
    return changed, Enrolment(added, skipped, tuple(errors), tuple(notes))


def name_for_label(contents: Contents, label: str, spans: Spans) -> str:
    """A diarizer's label, with the recording's name added if other audio has that label."""
    recording = spans[0].recording
    try:
        key, audio = spans_digest(spans), on_channel(recording, None).digest
    except AudioError:  # `add` reports it.
        return label
    full = f"{label} of {Path(str(on_channel(recording, None))).stem}"
    # There are more of these than speakers, so one is free.
    names = [label, full, *(f"{full} {n + 2}" for n in range(len(contents.recordings)))]
    for name in names:
        for each in contents.recordings.get(name, ()):
            if key in each.digests or (each.provenance and each.provenance.audio_digest == audio):
                return name
    return next(name for name in names if name not in contents.recordings)


def _is_whole(spans: Spans) -> bool:
    """Whether a recording was given as it is, with no turns marked."""
    return (spans[0].start, spans[0].end) == (0, None)


def _extract(
    contents: Contents, spans: Spans, *, force: bool, jobs: int
) -> tuple[StoredRecording, list[str]]:
    """What to store, and notes on what was left out. Raises `AudioError`.

    `force` takes the recording to be of one voice. It never mixes the two sides of a call.
    """
    key, recording, notes = spans_digest(spans), spans[0].recording, []
    provenance = Provenance.of(recording, [(span.start, span.stop) for span in spans])
    if (side := _speaking_channel(contents, recording, provenance)) is not None:
        provenance = replace(provenance, channel=side)
        notes.append(f"{recording}: only channel {side + 1} of this call was enrolled.")
    # Whoever marked a part of a recording has said who speaks in it.
    if _is_whole(spans) and not force:
        main, *others = clips_by_voice(contents, on_channel(recording, provenance.channel), jobs)
        if others:
            notes.append(_main_voice_note(main, others))
            turns = tuple((span.start, span.stop) for span in main.excerpt.spans)
            provenance = replace(provenance, intervals=turns)
    return _extract_intervals(contents, key, recording, provenance), notes


def _extract_intervals(
    contents: Contents, key: str, recording: Recording, provenance: Provenance
) -> StoredRecording:
    """From just the channel and the intervals of `provenance`. `key` is the digest to store."""
    clip = clip_of(on_channel(recording, provenance.channel), provenance.intervals)
    try:
        quality, features = (
            speech_quality(contents.system, clip),
            contents.enrolled.features(clip.frames),
        )
    except AudioError as error:
        raise clip.blamed(error) from None
    tests = () if contents.calibrated else _impostor_tests(contents, clip)
    kept = provenance if contents.preferred_system else replace(provenance, folder="")
    return replace(StoredRecording.of(key, quality, features, tests), provenance=kept)


def _speaking_channel(
    contents: Contents, recording: Recording, provenance: Provenance
) -> int | None:
    """The channel of a call on which the intervals are spoken. None if it is no call."""
    rule = contents.system.two_channel_rule or usual_step(TwoChannelRule)
    amounts = speech_by_side(recording, provenance.intervals, rule)
    if amounts is None:
        return None
    if amounts.max() < MAIN_VOICE_SHARE * amounts.sum():
        raise AudioError(
            "both sides of this call speak, so it was not added. Choose one with "
            "--channel 1 or --channel 2 or, in a list of turns, with a `channel` column.",
            recording,
        )
    return int(amounts.argmax())


def _main_voice_note(main: Clip, others: Sequence[Clip]) -> str:
    share = main.seconds / (main.seconds + sum(each.seconds for each in others))
    if share < MAIN_VOICE_SHARE:
        raise main.blamed(
            f"{len(others) + 1} people speak in it, so it was not added. Enrol one from the turns "
            "that `spkframe diarize` finds or, if it is one person, add --force"
        )
    return f"{main}: only the main voice was enrolled, which has {share:.0%} of the speech."


def _impostor_tests(contents: Contents, clip: Clip) -> list[FramesByPipeline]:
    """Evenly spaced pieces of a test's length, without those that hold no speech."""
    pieces = [
        Span(span.recording, start, min(start + TEST_SECONDS, span.stop))
        for span in clip.excerpt.spans
        for start in span.start + TEST_SECONDS * np.arange((span.stop - span.start) // TEST_SECONDS)
    ] or [clip.excerpt.spans[0]]
    tests = []
    for span in pieces[:: -(-len(pieces) // TESTS_PER_SPEAKER)]:
        piece = Clip([span])
        with suppress(AudioError):
            speech_quality(contents.system, piece)
            tests.append(contents.enrolled.features(piece.frames, as_test=True))
    return tests


def _without_overlaps(
    given: Sequence[tuple[str, Spans]],
) -> tuple[list[tuple[str, Spans]], dict[tuple[str, Spans], Spans], list[str]]:
    """Without the time in which two speakers' turns overlap on one channel.

    Also gives the original turns of those that were cut, and an error for those left with none.
    """

    def times(spans: Spans) -> Floats:
        return merged(np.array([(span.start, span.end or np.inf) for span in spans], float))

    def lasting(intervals: Floats) -> Floats:
        return intervals[intervals[:, 1] > intervals[:, 0] + ROUNDING_SECONDS]

    turns = defaultdict(list)
    for _, spans in given:
        if not _is_whole(spans):
            turns[spans[0].recording].append(times(spans))
    shared = {key: lasting(overlapped(np.concatenate(each))) for key, each in turns.items()}
    alone, marked, errors = [], {}, []
    for name, spans in given:
        recording, own = spans[0].recording, times(spans)
        if _is_whole(spans) or np.array_equal(left := without(own, shared[recording]), own):
            alone.append((name, spans))
        elif pieces := lasting(left).tolist():
            cut = tuple(Span(recording, a, None if b == np.inf else b) for a, b in pieces)
            alone.append((name, cut))
            marked[name, cut] = spans
        else:
            errors.append(
                f"{recording}: '{name}' never speaks alone in it, so it was not added for them."
            )
    return alone, marked, errors


def _without_repeats(
    contents: Contents, given: Sequence[tuple[str, Spans]], *, force: bool
) -> tuple[list[tuple[str, Spans]], list[tuple[str, Recording]], list[str]]:
    """The new recordings, those that their speaker has already with their digests, and errors."""
    stored = [(name, each) for name, own in contents.recordings.items() for each in own]
    owners = {key: name for name, each in stored for key in each.digests}
    movable = {each.digests[0] for _, each in stored if len(each.digests) == 1}
    fresh, repeated, errors = [], [], []
    for name, spans in given:
        recording = spans[0].recording
        try:
            key = spans_digest(spans)
        except AudioError as error:
            errors.append(str(error))
            continue
        if owners.get(key) == name:
            repeated.append((key, recording))
        # One whole file under two names is more often a stray copy than a correction.
        elif key not in owners or (key in movable and (force or not _is_whole(spans))):
            owners[key] = name
            movable.discard(key)
            fresh.append((name, spans))
        else:
            remedy = "Add --force to move it" if key in movable else "Remove the wrong speaker"
            errors.append(
                f"{recording}: the same recording is enrolled as '{owners[key]}', so it was not "
                f"added to '{name}'. {remedy}."
            )
    return fresh, repeated, errors


def _without_relabelled(
    contents: Contents, new: Sequence[Addition], confirmed: Container[str], workers: Workers
) -> tuple[Contents, list[str]]:
    """Without the speech that `new` labels again, and a note for each recording that lost some.

    `confirmed` are the digests of recordings that were given again as they were.
    """
    later: dict[str, list[tuple[str, Provenance]]] = defaultdict(list)
    audio: dict[str, Recording] = {}
    # Formats 1 and 2 stored no provenance. It is known only where a digest is one of these.
    inferred: dict[str, Provenance] = {}
    for each in new:
        provenance = each.stored.provenance
        assert provenance is not None
        inferred[each.stored.digests[0]] = provenance
        if each.marked:  # Overlapped time is enrolled for nobody, but it was labelled again too.
            provenance = replace(
                provenance, intervals=tuple((s.start, s.stop) for s in each.marked)
            )
            inferred[spans_digest(each.marked)] = provenance
        later[provenance.audio_digest].append((each.name, provenance))
        if provenance.audio_digest not in audio:
            audio[provenance.audio_digest] = each.recording
            whole = Span(on_channel(each.recording, None))
            inferred.setdefault(
                spans_digest([whole]), Provenance.of(whole.recording, [(0, whole.stop)])
            )
    notes = []

    def remainder(name: str, stored: StoredRecording) -> StoredRecording | None:
        key, *others = stored.digests
        earlier = stored.provenance or inferred.get(key)
        if earlier is None or earlier.audio_digest not in later or others or key in confirmed:
            return stored
        kept = replace(earlier, intervals=earlier.left_after(name, later[earlier.audio_digest]))
        if kept == earlier:
            return stored
        recording, left = audio[earlier.audio_digest], None
        if kept.intervals:
            with suppress(AudioError):  # What is left may hold no speech.
                key = spans_digest(kept.spans(recording))
                left = _extract_intervals(contents, key, recording, kept)
        notes.append(
            f"{recording}: the new labels replace what '{name}' had from it"
            + (f", apart from {left.seconds:.0f} s that they do not cover." if left else ".")
        )
        return left

    recordings = {}
    for name, own in contents.recordings.items():
        if left := tuple(filter(None, (remainder(name, each) for each in own))):
            recordings[name] = own if left == own else left
    if not notes:
        return contents, []
    rest, failures = contents.with_recordings(recordings, workers)
    if failures:  # Too little is left of them, and they must not keep the mistaken speech.
        usable = {name: own for name, own in rest.recordings.items() if name not in failures}
        rest = rest.with_recordings(usable, workers)[0]
    return rest, notes


# Enrolling a library's recordings again, with another system


@dataclass(frozen=True)
class Original:
    """The audio that a stored recording was made from."""

    speaker: str
    digest: str
    provenance: Provenance | None

    def __str__(self) -> str:
        return f"{self.digest[:ID_LENGTH]} of '{self.speaker}'"


def find_originals(
    recordings: Mapping[str, Sequence[StoredRecording]], places: Sequence[PathLike]
) -> dict[Original, AudioFile]:
    """Each one's file, from `places` or from where it was enrolled. Raises if any is missing."""
    originals = [
        Original(name, digest, each.provenance)
        for name, own in recordings.items()
        for each in own
        for digest in each.digests
    ]
    wanted = defaultdict(list)
    for each in originals:
        wanted[each.provenance.audio_digest if each.provenance else each.digest].append(each)
    found: dict[Original, AudioFile] = {}
    for file in map(AudioFile, _candidates(originals, places)):
        if not wanted:
            break
        with suppress(AudioError):
            for digest in (file.digest, spans_digest([Span(file)])):
                found |= dict.fromkeys(wanted.pop(digest, ()), file)
    missing = [
        f"{e}, from {e.provenance.folder}" if e.provenance and e.provenance.folder else str(e)
        for e in originals
        if e not in found
    ]
    remedy = "Give the folders where they are now after --rebuild, or take"
    _refuse_any(missing, "could not be found", remedy)
    return {each: found[each] for each in originals}


def rebuilt(files: Mapping[Original, AudioFile], empty: Contents, workers: Workers) -> Contents:
    """`empty` with all of the recordings. Raises `SpkframeError` if any would be lost."""

    def extracted(original: Original) -> StoredRecording | str:
        file = files[original]
        try:
            if original.provenance is None:
                return _extract(empty, (Span(file),), force=False, jobs=1)[0]
            moved = replace(original.provenance, path_digest=path_digest(file.path))
            return _extract_intervals(empty, original.digest, file, moved)
        except AudioError as error:
            return f"{original} ({error})"

    results = list(workers.map(extracted, list(files), "Reading"))
    _refuse_any([each for each in results if isinstance(each, str)], "cannot be used", "Take")
    recordings: dict[str, tuple[StoredRecording, ...]] = {}
    for original, result in zip(files, results, strict=True):
        assert isinstance(result, StoredRecording)
        recordings[original.speaker] = (*recordings.get(original.speaker, ()), result)
    contents, failures = empty.with_recordings(recordings, workers)
    for name, cause in failures.items():
        raise SpkframeError(f"The library was left as it is: '{name}' cannot be enrolled: {cause}.")
    return contents


def _candidates(originals: Sequence[Original], places: Sequence[PathLike]) -> Iterator[PathLike]:
    """Files that still have their old paths come first, so that others need not be read."""
    for place in places:
        if not Path(place).exists():
            raise SpkframeError("there is no such file or folder.", place)
    provenances = [each.provenance for each in originals if each.provenance]
    in_old_folders: list[Path] = []
    for folder in sorted({each.folder for each in provenances if each.folder}):
        with suppress(OSError):
            in_old_folders += Path(folder).iterdir()
    old_paths = {each.path_digest for each in provenances}
    yield from (file for file in in_old_folders if path_digest(file) in old_paths)
    yield from distinct_files(places)
    yield from in_old_folders


def _refuse_any(recordings: Sequence[str], cause: str, remedy: str) -> None:
    if recordings:
        raise SpkframeError(
            f"The library was left as it is, because {counted(len(recordings), 'recording')} "
            f"{cause}: {'; '.join(recordings[:MAX_LISTED_PROBLEMS])}. {remedy} them out with "
            "`spkframe speakers LIBRARY --remove-recording ID`."
        )
