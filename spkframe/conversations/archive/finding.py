"""Where one person speaks, from the stored voices alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe.conversations.archive import decisions
from spkframe.conversations.archive.contents import ArchiveContents, StoredVoice
from spkframe.conversations.turn_files import as_row
from spkframe.data.arrays import Floats
from spkframe.data.recording import Recording, Turn
from spkframe.library.contents import Contents
from spkframe.library.decisions import clips_by_voice, probability, speech_quality
from spkframe.library.enrolling import MAIN_VOICE_SHARE


@dataclass(frozen=True)
class Appearance:
    """The voice in one recording that is most like the one asked for."""

    file: str
    speaker: str
    llr: float | None
    """The natural-log likelihood ratio. None if the voice has too little speech to compare."""
    accepted: bool
    turns: Sequence[Turn]
    probability: float | None = None
    prior: float | None = None
    """That it is the person, after and before listening. Before, each of the archive's people is as
    likely as none of them."""
    population: str | None = None
    """The people on whom `calibrate` fitted the decision, if it did."""

    @property
    def near_miss(self) -> bool:
        """Whether it is not accepted, although its ratio favours the person."""
        return not self.accepted and self.llr is not None and self.llr > decisions.NEAR_MISS_LLR

    def as_dict(self) -> dict[str, object]:
        turns = [as_row(turn, turn.channel) for turn in self.turns]
        return {**vars(self), "near_miss": self.near_miss, "turns": turns}


def by_clip(
    contents: ArchiveContents,
    system: Contents,
    audio: Recording,
    jobs: int | None,
    false_accept: float | None,
) -> list[Appearance]:
    main, *others = clips_by_voice(system, audio, jobs)
    if main.seconds < MAIN_VOICE_SHARE * sum(each.seconds for each in (main, *others)):
        raise AudioError(
            f"{len(others) + 1} people speak in it. Give a clip of one, or index it and give the "
            "person's label.",
            audio,
        )
    voices = _voices(contents)
    try:
        speech_quality(system.system, main)
        features = system.enrolled.features(main.frames, first_alternative=True)
        scores = decisions.ratios_to_one(system, [features], voices)
        # What the system falls back on, such as a narrower band, is computed only if it is needed.
        if left := [n for n in np.flatnonzero(np.isinf(scores)) if any(voices[n].features)]:
            features = system.enrolled.features(main.frames, known=features)
            scores[left] = decisions.ratios_to_one(system, [features], [voices[n] for n in left])
    except AudioError as error:
        raise main.blamed(error) from None
    people = len(contents.people())
    least = [system.pair_threshold([features], e.features, people, false_accept) for e in voices]
    return _best_voices(contents, system, scores, (scores > np.array(least)).tolist())


def by_name(contents: ArchiveContents, system: Contents, name: str) -> list[Appearance]:
    """The voices that have the name are accepted, since a user may have chosen that."""
    voices, model = _voices(contents), decisions.model_voices(contents.people()[name])
    scores = decisions.ratios_to_one(system, [each.features for each in model], voices)
    for own in model if len(model) > 1 else ():  # A voice is no evidence for itself.
        others = [each.features for each in model if each is not own]
        scores[voices.index(own)] = decisions.ratios_to_one(system, others, [own])[0]
    return _best_voices(contents, system, scores, [each.speaker == name for each in voices])


def _voices(contents: ArchiveContents) -> list[StoredVoice]:
    return [voice for each in contents.recordings.values() for voice in each.voices]


def _best_voices(
    contents: ArchiveContents, system: Contents, scores: Floats, accepted: Sequence[bool]
) -> list[Appearance]:
    """`scores` and `accepted` are [voice], in the order of `_voices`."""
    ranks, found = zip(accepted, scores.tolist(), strict=True), []
    prior = 1 / (len(contents.people()) + 1)
    for recording in contents.recordings.values():
        if own := [(next(ranks), voice.speaker) for voice in recording.voices]:
            (is_accepted, score), name = max(own)
            llr = score if score > -np.inf else None
            best = Appearance(
                str(recording.file),
                name,
                llr,
                is_accepted,
                recording.turns(name),
                None if llr is None else probability([llr], prior),
                prior,
                system.population or None,
            )
            found.append(((is_accepted, score), best))
    return [best for _, best in sorted(found, key=lambda each: each[0], reverse=True)]
