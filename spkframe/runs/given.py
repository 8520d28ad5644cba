"""A given split: a corpus that says itself what enrols, tests, tunes and is background."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.notes import Note
from spkframe.data.arrays import Rng
from spkframe.data.corpus import Corpus, Excerpt, Span, Split, Utterance
from spkframe.data.trials import Trials
from spkframe.engine.execution.shards import seconds
from spkframe.report.rows import grouped

TUNING_SPEAKERS = 40
MAX_TUNING_GALLERY = 100
TUNING_STRANGERS = 10
ENOUGH_ACROSS_SESSIONS = 8
"""With this many speakers who have several sessions, no other speaker gives target trials."""
MAX_TUNING_TESTS = 25


def given_split(corpus: Corpus, rng: Rng, *, tuning: bool) -> Split:
    """With `tuning`, speakers from `tune`, or else from the background, are cut for tuning."""
    roles = grouped(corpus.utterances, lambda utterance: utterance.role)
    enrolments = _enrolments(corpus, roles.get("enroll", []))
    tests = tuple(map(Excerpt.of, roles.get("test", [])))
    if not enrolments or not tests:
        raise SpkframeError(f"{corpus.name}: a given split needs both enrolment and test speech.")
    if corpus.trials is not None:
        enrolments = _named(enrolments, corpus.trials.models)
        tests = _named(tests, corpus.trials.tests)
    background = tuple(map(Excerpt.of, roles.get("background", [])))
    reported = {excerpt.speaker for excerpt in (*enrolments, *tests)}
    notes = (
        _session_note(enrolments, tests, corpus.trials),
        *background_notes(reported, background),
    )
    split = Split(enrolments, tests, background, trials=corpus.trials, notes=notes)
    if not tuning:
        return split
    pool = Split.by_speaker(roles.get("tune", []))
    if both := sorted(reported & pool.keys()):
        raise SpkframeError(
            f"{corpus.name}: the figures may not include tuning speakers, but these are in "
            f"both: {few(both)}. Remove them from the tuning speech."
        )
    # Scores that depend on who else is enrolled tune best among as many others.
    gallery = min(len(enrolments), MAX_TUNING_GALLERY)
    if "tune" not in roles:
        others = [
            spoken for spoken in roles.get("background", []) if spoken.speaker not in reported
        ]
        count = max(TUNING_SPEAKERS, gallery + TUNING_STRANGERS)
        pool = _set_aside(Split.by_speaker(others), count, rng)
    split = replace(
        split, tuning=_tuning_split(pool, background, test_seconds(tests), gallery, rng)
    )
    if split.tuning is None or "tune" in roles:
        return split
    wording = "Tuning used {count} speakers set aside from the background."
    return replace(split, notes=(*notes, Note("routine", wording, count=len(pool))))


def background_notes(scored_speakers: set[str], background: Sequence[Excerpt]) -> list[Note]:
    both = sorted(scored_speakers & {excerpt.speaker for excerpt in background})
    wording = "These speakers are in the background too, which may flatter: {names}."
    return [Note("in_background", wording, names=few(both))] if both else []


def test_seconds(tests: Sequence[Excerpt]) -> float:
    """The usual length of a test."""
    return median([length for length in map(seconds, tests) if length > 0] or [3.0])


def few(names: Sequence[str], most: int = 10) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _named(excerpts: Sequence[Excerpt], names: Sequence[str]) -> tuple[Excerpt, ...]:
    by_name = {excerpt.name: excerpt for excerpt in excerpts}
    return tuple(by_name[name] for name in names)


def _joined(name: str, parts: Sequence[Utterance]) -> Excerpt:
    return Excerpt(name, parts[0].speaker, tuple(map(Span.of, parts)))


def _enrolments(corpus: Corpus, utterances: Sequence[Utterance]) -> tuple[Excerpt, ...]:
    by_name = {utterance.name: utterance for utterance in utterances}
    listed = {model: [by_name[name] for name in names] for model, names in corpus.models.items()}
    models = listed or Split.by_speaker(utterances)
    return tuple(_joined(model, parts) for model, parts in models.items())


def _session_note(
    enrolments: Sequence[Excerpt], tests: Sequence[Excerpt], trials: Trials | None
) -> Note:
    if trials is None or trials.is_matrix:
        models = grouped(enrolments, lambda model: model.speaker)
        targets = [(model, test) for test in tests for model in models.get(test.speaker, [])]
    else:
        pairs = np.column_stack([trials.model, trials.test])[trials.target]
        targets = [(enrolments[model], tests[test]) for model, test in pairs.tolist()]
    sessions = [
        ({span.session for span in model.spans}, test.spans[0].session) for model, test in targets
    ]
    if any(tested is None or None in enrolled for enrolled, tested in sessions):
        return Note(
            "sessions", "The split does not say whether enrolment and test share a session."
        )
    if shared := sum(tested in enrolled for enrolled, tested in sessions):
        wording = "Enrolment and test share a session in {shared:,} of {total:,} target trials."
        return Note("sessions", wording, shared=shared, total=len(sessions))
    return Note("routine", "Enrolment and test come from different sessions.")


def _seconds(utterances: Iterable[Utterance]) -> float:
    return sum(seconds(Excerpt.of(utterance)) for utterance in utterances)


def _sessions(utterances: Sequence[Utterance]) -> list[list[Utterance]]:
    """Longest first."""
    return sorted(Split.by_session(utterances), key=lambda session: -_seconds(session))


def _set_aside(
    pool: dict[str, list[Utterance]], count: int, rng: Rng
) -> dict[str, list[Utterance]]:
    """At most half of the speakers: those with several sessions, then with several utterances."""
    names = list(pool)
    shuffled = [names[index] for index in rng.permutation(len(names))]
    ranked = sorted(
        shuffled, key=lambda name: (len(_sessions(pool[name])) < 2, len(pool[name]) < 2)
    )
    return {name: pool[name] for name in ranked[: min(count, len(pool) // 2)]}


def _tuning_split(
    pool: dict[str, list[Utterance]],
    background: Sequence[Excerpt],
    length: float,
    gallery: int,
    rng: Rng,
) -> Split | None:
    """Tests of `length` seconds, and `gallery` models if it can. None if it has too few."""
    by_speaker = {speaker: _sessions(spoken) for speaker, spoken in pool.items()}
    # Targets within one session are too easy, and would make thresholds too strict. So where enough
    # speakers have several sessions, one with a single session is only enrolled, or only tested.
    single_session = [speaker for speaker, sessions in by_speaker.items() if len(sessions) == 1]
    across_sessions = len(by_speaker) - len(single_session)
    only_enrolled = set(single_session[: max(0, gallery - across_sessions)])
    enrolments, tests = [], []
    for speaker, (longest, *others) in by_speaker.items():
        train = longest
        rest = [utterance for session in others for utterance in session]
        if not rest and across_sessions < ENOUGH_ACROSS_SESSIONS:
            train, rest = _halves(longest)
        elif not rest and speaker not in only_enrolled:
            train, rest = [], longest
        pieces = [piece for utterance in rest for piece in _pieces(utterance, length)]
        chosen = sorted(rng.permutation(len(pieces))[:MAX_TUNING_TESTS])
        tests += [Excerpt.of(pieces[index]) for index in chosen]
        if train:
            enrolments.append(_joined(speaker, train))
    if len(enrolments) < 2 or not tests:
        return None
    others_only = tuple(excerpt for excerpt in background if excerpt.speaker not in pool)
    groups = {speaker: spoken[0].group or "" for speaker, spoken in pool.items()}
    return Split(tuple(enrolments), tuple(tests), others_only, groups=groups)


def _halves(utterances: list[Utterance]) -> tuple[list[Utterance], list[Utterance]]:
    if len(utterances) == 1 and utterances[0].recording.frames() is None:
        utterances = _pieces(utterances[0], _seconds(utterances) / 2)
    middle = math.ceil(len(utterances) / 2)
    return utterances[:middle], utterances[middle:]


def _pieces(utterance: Utterance, length: float) -> list[Utterance]:
    """Pieces of `length` seconds, or the utterance whole if it is shorter."""
    if (total := _seconds([utterance])) <= length:
        return [utterance] if total else []
    return [
        replace(utterance, name=f"{utterance.name}-{index}", start=span.start, end=span.end)
        for index, (span,) in enumerate(Span.pieces([Span.of(utterance)], length))
    ]
