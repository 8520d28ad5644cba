"""What a library holds, and how that judges speech."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from spkframe.data.arrays import Floats
from spkframe.engine.takes import Take
from spkframe.library import decision
from spkframe.library.decision import Thresholds
from spkframe.library.hearing import Band
from spkframe.library.method import Method
from spkframe.library.recognizer import Gallery, Voice

ENOUGH_WIDE_SECONDS = 10
"""A speaker with this much wide-band speech, or mostly that, is compared on the wide band."""


@dataclass(frozen=True)
class Source:
    """An enrolled recording. Its name is not kept."""

    digest: str
    seconds: float
    wide_seconds: float
    """Of speech: in all, and with more than the telephone band."""


@dataclass(frozen=True, eq=False)
class Member:
    sources: tuple[Source, ...]
    voices: Mapping[Band, Voice]

    @property
    def seconds(self) -> float:
        return sum(source.seconds for source in self.sources)

    @property
    def band(self) -> Band:
        wide = sum(source.wide_seconds for source in self.sources)
        enough = wide >= min(ENOUGH_WIDE_SECONDS, self.seconds / 2)
        return "wide" if enough and "wide" in self.voices else "narrow"


@dataclass(frozen=True, eq=False)
class Roster:
    """The speakers who can be compared on one band."""

    names: Sequence[str]
    gallery: Gallery
    likeness: float | None = None
    """See `decision.likeness`. Only the shipped method has it."""
    thresholds: Thresholds | None = None
    """Only for scores that are no likelihood ratios, and only given enough speakers."""


@dataclass(frozen=True, eq=False)
class Contents:
    method: Method
    members: Mapping[str, Member] = field(default_factory=dict)
    rosters: Mapping[Band, Roster] = field(default_factory=dict)

    def with_members(self, members: Mapping[str, Member]) -> Self:
        """All that speakers share is made anew, so a removed one leaves no trace in it."""
        members, rosters, method = dict(sorted(members.items())), {}, self.method
        for band, recognizer in method.recognizers.items():
            names = [name for name, each in members.items() if band in ("narrow", each.band)]
            # Only the shipped calibration makes one band's scores comparable with the other's.
            if not names or (len(names) < len(members) and not method.calibrations):
                continue
            voices = [members[name].voices[band] for name in names]
            roster = Roster(names, Gallery(recognizer, recognizer.panels(voices)))
            if method.calibrations:
                roster = replace(roster, likeness=decision.likeness(roster.gallery, voices))
            elif not method.calibrated:
                roster = replace(
                    roster, thresholds=decision.stranger_thresholds(recognizer, voices)
                )
            rosters[band] = roster
        return replace(self, members=members, rosters=rosters)

    def bands(self, heard: Band) -> dict[str, Band]:
        """For each speaker, the widest band that both they and the audio have."""
        wide = set(self.rosters["wide"].names) if heard == "wide" and "wide" in self.rosters else ()
        return {name: "wide" if name in wide else "narrow" for name in self.members}

    def scores(self, take: Take, heard: Band, seconds: float) -> Floats:
        """[speaker] the scores that decide, for a take with `seconds` of speech."""
        bands, found = self.bands(heard), {}
        for band in set(bands.values()):
            roster = self.rosters[band]
            scores = roster.gallery.scores([roster.gallery.recognizer.features(take, "test")])
            if roster.likeness is not None:
                enrolled = np.array([self.members[name].seconds for name in roster.names])
                cues = decision.cues(scores, roster.likeness, enrolled, np.array([seconds]))
                scores = self.method.calibrations[band].ratios(cues)
            elif not self.method.calibrated:
                scores = decision.lead(scores)
            found[band] = dict(zip(roster.names, scores[:, 0].tolist(), strict=True))
        return np.array([found[band][name] for name, band in bands.items()])

    def thresholds(self, heard: Band) -> Thresholds | None:
        band: Band = "wide" if "wide" in self.bands(heard).values() else "narrow"
        roster, speakers = self.rosters[band], len(self.members)
        if roster.likeness is not None:
            return self.method.calibrations[band].thresholds(speakers, roster.likeness)
        return Thresholds.of_ratios(speakers) if self.method.calibrated else roster.thresholds
