"""Adding recordings to a library's speakers. One bad recording stops no other."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from spkframe._utils.errors import AudioError
from spkframe.data.corpus import Span
from spkframe.data.recording import Recording
from spkframe.engine.execution.workers import Workers
from spkframe.library import relabelling, vetting
from spkframe.library.contents import Contents, StoredRecording, spans_digest
from spkframe.library.extraction import Spans, extract, is_whole, source_of
from spkframe.library.provenance import Provenance, on_channel
from spkframe.library.results import Enrolment


@dataclass(frozen=True, eq=False)
class _Addition:
    name: str
    recording: Recording
    source: StoredRecording
    notes: Sequence[str]


def add(
    contents: Contents, recordings: Sequence[tuple[str, Spans]], workers: Workers, *, force: bool
) -> tuple[Contents, Enrolment]:
    """`force` skips the checks that a recording is of the one person named."""
    fresh, repeated, errors = _without_repeats(contents, recordings, force=force)

    def extracted(given: tuple[str, Spans]) -> _Addition | str:
        name, spans = given
        try:
            found = extract(contents, spans, force=force, jobs=workers.jobs)
        except AudioError as error:
            return str(error)
        return _Addition(name, spans[0].recording, *found)

    results = list(workers.map(extracted, fresh, "Reading"))
    errors += [each for each in results if isinstance(each, str)]
    new = [each for each in results if isinstance(each, _Addition)]
    confirmed = {key for key, _ in repeated}
    # A correction is not checked against the mistake that it corrects.
    rest, replaced = _without_relabelled(contents, new, confirmed, workers)
    if refused := [] if force else _other_people(rest, new):
        errors += [
            f"{each.recording}: this does not sound like "
            f"{'the other recordings of ' * (each.name not in rest.recordings)}'{each.name}', so "
            "it was not added. If it is them, add --force."
            for each in refused
        ]
        new = [each for each in new if each not in refused]
        rest, replaced = _without_relabelled(contents, new, confirmed, workers)
    sources = dict(rest.recordings)
    for each in new:
        sources[each.name] = (*sources.get(each.name, ()), each.source)
    changed, failures = rest.with_recordings(sources, workers) if new else (contents, {})
    errors += [f"'{name}' could not be enrolled: {cause}" for name, cause in failures.items()]
    notes = [
        *(note for each in new for note in each.notes),
        *replaced,
        *(
            f"'{name}' has no speech left, and was removed."
            for name in contents.recordings
            if name not in changed.recordings
        ),
        *(
            f"'{name}' sounds like '{other}'. If they are one person, remove one of the names."
            for name, other in vetting.known_voices(rest, changed)
        ),
    ]
    added = dict(Counter(each.name for each in new if each.name not in failures))
    skipped = tuple(str(recording) for _, recording in repeated)
    return changed, Enrolment(added, skipped, tuple(errors), tuple(notes))


def unshared_label(contents: Contents, label: str, spans: Spans) -> str:
    """A diarizer's label, with the recording's name added if other audio has taken it."""
    recording = spans[0].recording
    try:
        key, audio = spans_digest(spans), on_channel(recording, None).digest
    except AudioError:  # `add` reports it.
        return label
    full = f"{label} of {Path(str(on_channel(recording, None))).stem}"
    # There are more of these than speakers, so one is free.
    names = [label, full, *(f"{full} {n + 2}" for n in range(len(contents.recordings)))]
    for name in names:
        for source in contents.recordings.get(name, ()):
            if key in source.digests or (source.provenance and source.provenance.audio == audio):
                return name
    return next(name for name in names if name not in contents.recordings)


def _without_repeats(
    contents: Contents, recordings: Sequence[tuple[str, Spans]], *, force: bool
) -> tuple[list[tuple[str, Spans]], list[tuple[str, Recording]], list[str]]:
    """The new recordings, the digests of those that their speaker has already, and errors."""
    held = [(name, source) for name, own in contents.recordings.items() for source in own]
    owners = {key: name for name, source in held for key in source.digests}
    separable = {source.digests[0] for _, source in held if len(source.digests) == 1}
    fresh, repeated, errors = [], [], []
    for name, spans in recordings:
        recording = spans[0].recording
        try:
            key = spans_digest(spans)
        except AudioError as error:
            errors.append(str(error))
            continue
        if owners.get(key) == name:
            repeated.append((key, recording))
        # One whole file under two names is more often a stray copy than a correction.
        elif key not in owners or (key in separable and (force or not is_whole(spans))):
            owners[key] = name
            separable.discard(key)
            fresh.append((name, spans))
        else:
            remedy = "Add --force to move it" if key in separable else "Remove the wrong speaker"
            errors.append(
                f"{recording}: the same recording is enrolled as '{owners[key]}', so it was not "
                f"added to '{name}'. {remedy}."
            )
    return fresh, repeated, errors


def _other_people(contents: Contents, new: Sequence[_Addition]) -> list[_Addition]:
    by_name: dict[str, dict[StoredRecording, _Addition]] = defaultdict(dict)
    for each in new:
        by_name[each.name][each.source] = each
    return [
        own[source]
        for name, own in by_name.items()
        for source in vetting.other_people(contents, name, list(own))
    ]


def _without_relabelled(
    contents: Contents, new: Sequence[_Addition], confirmed: Container[str], workers: Workers
) -> tuple[Contents, list[str]]:
    """Without the speech that `new` labels again, and a note for each recording that lost some.

    `confirmed` are the digests of recordings that were given again as they were.
    """
    later: dict[str, list[tuple[str, Provenance]]] = defaultdict(list)
    recordings: dict[str, Recording] = {}
    # Releases up to 0.2.0 stored no origins, so theirs are known only by these digests.
    implied: dict[str, Provenance] = {}
    for each in new:
        origin = each.source.provenance
        assert origin is not None
        later[origin.audio].append((each.name, origin))
        if origin.audio not in recordings:
            recordings[origin.audio] = each.recording
            whole = Span(on_channel(each.recording, None))
            implied[spans_digest([whole])] = Provenance.of(whole.recording, [(0, whole.stop)])
        implied[each.source.digests[0]] = origin
    notes = []

    def kept(name: str, source: StoredRecording) -> StoredRecording | None:
        key, *others = source.digests
        origin = source.provenance or implied.get(key)
        if origin is None or origin.audio not in later or others or key in confirmed:
            return source
        intervals = relabelling.remaining(name, origin, later[origin.audio])
        if intervals == origin.intervals:
            return source
        recording, origin, left = (
            recordings[origin.audio],
            replace(origin, intervals=intervals),
            None,
        )
        if intervals:
            with suppress(AudioError):  # What is left may hold no speech.
                key = spans_digest(origin.spans(recording))
                left = source_of(contents, key, recording, origin)
        notes.append(
            f"{recording}: the new labels replace what '{name}' had from it"
            + (f", apart from {left.seconds:.0f} s that they do not cover." if left else ".")
        )
        return left

    sources = {}
    for name, own in contents.recordings.items():
        if left := tuple(filter(None, (kept(name, source) for source in own))):
            sources[name] = own if left == own else left
    if not notes:
        return contents, []
    rest, failures = contents.with_recordings(sources, workers)
    if failures:  # Too little is left of them, and they must not keep the mistaken speech.
        usable = {name: own for name, own in rest.recordings.items() if name not in failures}
        rest = rest.with_recordings(usable, workers)[0]
    return rest, notes
