"""Where one person speaks, from the stored voiceprints alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spkframe.audio import AudioFile
from spkframe.conversations.archive.contents import ArchiveContents
from spkframe.conversations.archive.linking import model_voices
from spkframe.conversations.sound import Listener
from spkframe.conversations.turn_files import as_row
from spkframe.data.decision import USUAL, Decision, Strictness, decide
from spkframe.data.recording import Recording, Turn
from spkframe.data.voiceprint import Voiceprint, VoiceprintsByName
from spkframe.engine.pipeline.gallery import TooFewModels
from spkframe.voices.hearing import hear
from spkframe.voices.parts import Side, part_matches
from spkframe.voices.people import People
from spkframe.voices.several_voices import main_voice
from spkframe.voices.system import VoiceSystem

SEVERAL_PEOPLE = (
    "{count} people speak in it. Give a clip of one, or index it and give the person's label"
)


@dataclass(frozen=True)
class Appearance:
    """The voice in one recording that is most like the one asked for."""

    file: str
    speaker: str
    llr: float | None
    """The natural-log likelihood ratio. None if the voice has too little speech to compare, or
    could only be compared with itself."""
    accepted: bool
    turns: Sequence[Turn]
    probability: float | None = None
    prior: float | None = None
    """That it is the person, after and before listening. Before, each of the archive's people is as
    likely as none of them."""
    population: str | None = None
    """The people on whom `calibrate` fitted the decision, if it did."""
    notes: tuple[str, ...] = ()
    """Such as which part of the clip matched, if not all of it did."""

    @property
    def near_miss(self) -> bool:
        """Whether it is not accepted, although it is more like the person than like a stranger."""
        return not self.accepted and self.llr is not None and self.llr > 0

    def as_dict(self) -> dict[str, object]:
        turns = [as_row(turn, turn.channel) for turn in self.turns]
        fields = {**vars(self), "near_miss": self.near_miss, "turns": turns}
        fields["notes"] = fields.pop("notes")  # Last, so that a CSV's other columns stay put.
        return fields


def by_clip(
    contents: ArchiveContents,
    system: VoiceSystem,
    audio: Recording,
    jobs: int | None,
    strictness: Strictness,
) -> list[Appearance]:
    clip, _ = main_voice(system, audio, jobs, SEVERAL_PEOPLE)
    wanted = hear(system, clip, system.purpose_of_a_side)
    people = contents.voiceprints()
    model = [system.joined_as_test([wanted])]
    decisions = _judged(people, system, model, _everyone(people), strictness, Side(clip, wanted))
    accepted = {voiceprint for voiceprint, decision in decisions.items() if decision.accepted}
    appearances = _appearances(contents, system, decisions, accepted)
    itself = []
    if isinstance(audio, AudioFile):
        listener = Listener(audio)
        itself = [r.file for r in contents.recordings.values() if listener.hears(r.sound)]
    return [
        replace(appearance, llr=None, probability=None)
        if appearance.accepted and Path(appearance.file) in itself
        else appearance
        for appearance in appearances
    ]


def by_name(contents: ArchiveContents, system: VoiceSystem, name: str) -> list[Appearance]:
    """The voices that have the name are accepted, since a user may have chosen that."""
    people = contents.voiceprints()
    model = model_voices(people[name])
    decisions = _judged(people, system, model, _everyone(people))
    for voiceprint in model:  # A voice is no evidence for itself.
        others = [other for other in model if other is not voiceprint]
        decisions |= _judged(people, system, others, [voiceprint])
    return _appearances(contents, system, decisions, set(people[name]))


def _everyone(people: VoiceprintsByName) -> list[Voiceprint]:
    return [voiceprint for voiceprints in people.values() for voiceprint in voiceprints]


def _judged(
    people: VoiceprintsByName,
    system: VoiceSystem,
    model: Sequence[Voiceprint],
    voices: Sequence[Voiceprint],
    strictness: Strictness = USUAL,
    asked: Side | None = None,
) -> dict[Voiceprint, Decision]:
    """Each voice against one person alone, so that no ratio depends on who else is in the archive.

    Each of the archive's people is another chance for a stranger to be found. If the model is of a
    clip that was `asked` about, a voice may also match just a part of that.
    """
    nobody, candidates = People(system), len(people)
    rules = nobody.rules([system.first_choice])
    unscored = decide(np.array([np.nan]), rules, strictness, candidates=candidates)
    decisions = dict.fromkeys(voices, unscored)
    usable = [voiceprint for voiceprint in voices if voiceprint.features]
    if not model:
        return decisions
    try:
        comparison = system.compare_directly([model], usable)
    except TooFewModels:
        return decisions
    scored_by = [comparison.scored_by(test)[0] for test in range(len(usable))]
    matches = part_matches(system, usable, asked, scored_by) if asked else {}
    for test, voiceprint in enumerate(usable):
        scores, parts = comparison.scores[:, test], {}
        if test in matches and matches[test].score > scores[0]:
            scores, parts = np.array([matches[test].score]), {0: matches[test].part}
        rules = nobody.rules([scored_by[test]])
        decision = decide(scores, rules, strictness, candidates=candidates)
        decisions[voiceprint] = replace(decision, parts=parts)
    return decisions


def _appearances(
    contents: ArchiveContents,
    system: VoiceSystem,
    decisions: Mapping[Voiceprint, Decision],
    accepted: set[Voiceprint],
) -> list[Appearance]:
    """Each recording's best voice, best first."""

    def rank(voiceprint: Voiceprint) -> tuple[bool, float]:
        return voiceprint in accepted, decisions[voiceprint].score

    best: dict[Voiceprint, str] = {}
    for recording in contents.recordings.values():
        voices = recording.voices.items()
        names = {voiceprint: contents.roster.label_of(person) for person, voiceprint in voices}
        if names:
            closest = max(names, key=lambda voiceprint: (rank(voiceprint), names[voiceprint]))
            best[closest] = names[closest]
    appearances = []
    for voiceprint in sorted(best, key=rank, reverse=True):
        recording, decision = contents.recordings[voiceprint.digests[0]], decisions[voiceprint]
        is_scored = decision.score > -np.inf
        appearances.append(
            Appearance(
                file=str(recording.file),
                speaker=best[voiceprint],
                llr=decision.score if is_scored else None,
                accepted=voiceprint in accepted,
                turns=contents.turns(recording.key, of=best[voiceprint]),
                probability=decision.probability if is_scored else None,
                prior=decision.prior,
                population=system.about.population or None,
                notes=decision.sentences,
            )
        )
    return appearances
