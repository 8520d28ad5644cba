"""The check that recordings which are about to be enrolled sound like the people named."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from spkframe.numerics import even_step
from spkframe.plugin import EnrolledPeople, EnrolmentCheck, Verdict, Voiceprint, hookimpl, option


@dataclass(frozen=True)
class LikeTheirOwn(EnrolmentCheck):
    """Doubts a recording that has a negative log-likelihood ratio for its speaker.

    It is compared with what that speaker already has or, for a new speaker, with their other
    recordings. The ratio is then lowered by as much as the recording matches somebody else: another
    enrolled speaker, or whoever speaks in the recordings that are refused.
    """

    name = "like_their_own"
    priority = 1

    main_voice_share: float = option(
        0.75, "The share of a recording's speech that its main voice needs", minimum=0, maximum=1
    )
    refuse_below: float = option(
        -4.0, "The ratio under which a recording is refused; -4 is over fifty to one", maximum=0
    )
    same_voice_margin: float = option(
        3.0, "A new name that scores this far above the threshold for another is pointed out"
    )
    references: int = option(
        5, "How many of a new speaker's recordings are tried as the most typical", minimum=1
    )

    def is_main_voice(self, share: float) -> bool:
        return share >= self.main_voice_share

    def verdicts(
        self, people: EnrolledPeople, new: Mapping[Voiceprint, str]
    ) -> dict[Voiceprint, Verdict]:
        ratios = self._speaker_ratios(people, new)
        unlike = {voiceprint: ratio for voiceprint, ratio in ratios.items() if ratio < 0}
        if not unlike:
            return {}

        accepted = {voiceprint: new[voiceprint] for voiceprint in new if voiceprint not in unlike}
        library = people.with_added(accepted)
        names = np.array(list(library.voiceprints))
        margins = library.ratios([[voiceprint] for voiceprint in unlike]).T - library.threshold
        for voiceprint, by_person in zip(unlike, margins, strict=True):
            unlike[voiceprint] -= np.nanmax(by_person[names != new[voiceprint]], initial=0)

        claimed = {voiceprint: new[voiceprint] for voiceprint in unlike}
        verdicts: dict[Voiceprint, Verdict] = dict.fromkeys(unlike, "doubtful")
        for voiceprints in _by_name(claimed).values():
            for voiceprint in self._refused(people, {v: unlike[v] for v in voiceprints}):
                verdicts[voiceprint] = "refused"
        return verdicts

    def names_of_one_voice(
        self, before: EnrolledPeople, after: EnrolledPeople
    ) -> Iterator[tuple[str, str]]:
        new = [name for name in after.voiceprints if name not in before.voiceprints]
        # A speaker's own model lowers the others' scores, so the library without it is tried first.
        libraries = []
        if new and before.voiceprints:
            libraries.append(before)
        if len(new) > 1:
            libraries.append(after)
        reported: set[str] = set()
        for library in libraries:
            ratios = library.ratios([after.voiceprints[name] for name in new])
            least = library.threshold + self.same_voice_margin
            for name, column in zip(new, ratios.T, strict=True):
                by_name = zip(library.voiceprints, column, strict=True)
                alike = {
                    other: ratio for other, ratio in by_name if other != name and ratio > least
                }
                if alike and name not in reported:
                    closest = max(alike, key=alike.__getitem__)
                    reported |= {name, closest}
                    yield name, closest

    def _refused(
        self, people: EnrolledPeople, ratios: Mapping[Voiceprint, float]
    ) -> list[Voiceprint]:
        """Of one name's doubted recordings, those that are clearly someone else's.

        Each that is refused adds to what is known of the stranger, so the rest are judged again.
        """
        refused: list[Voiceprint] = []
        lowered = dict(ratios)
        while newly_refused := [v for v, ratio in lowered.items() if ratio < self.refuse_below]:
            refused += newly_refused
            doubtful = [voiceprint for voiceprint in lowered if voiceprint not in newly_refused]
            if not doubtful:
                break
            as_stranger = _ratios_to(people, refused, doubtful)
            lowered = {v: ratios[v] - max(as_stranger[v], 0) for v in doubtful}
        return refused

    def _speaker_ratios(
        self, people: EnrolledPeople, new: Mapping[Voiceprint, str]
    ) -> dict[Voiceprint, float]:
        """Against what each one's speaker has already. Of a new speaker's, only the outliers'."""
        ratios: dict[Voiceprint, float] = {}
        for name, voiceprints in _by_name(new).items():
            if name in people.voiceprints:
                row = list(people.voiceprints).index(name)
                scores = people.ratios([[voiceprint] for voiceprint in voiceprints])[row]
                ratios.update(zip(voiceprints, scores.tolist(), strict=True))
            elif len(voiceprints) > 1:
                ratios |= self._outliers(people, voiceprints)
        return ratios

    def _outliers(self, people: EnrolledPeople, new: list[Voiceprint]) -> dict[Voiceprint, float]:
        """A new speaker's recordings that do not match the others, with their ratios.

        The model starts from the most typical recording, and adds those that match. If each were
        compared with all the rest, two recordings of one impostor would both pass.
        """

        def typicality(reference: Voiceprint) -> tuple[int, float]:
            others = [voiceprint for voiceprint in new if voiceprint is not reference]
            ratios = _ratios_to(people, [reference], others)
            return sum(ratio >= 0 for ratio in ratios.values()), reference.seconds

        accepted = [max(new[:: even_step(len(new), self.references)], key=typicality)]
        while rest := [voiceprint for voiceprint in new if voiceprint not in accepted]:
            ratios = _ratios_to(people, accepted, rest)
            matching = [voiceprint for voiceprint in rest if ratios[voiceprint] >= 0]
            if not matching:
                return ratios
            # The best join first, so that the doubtful ones are scored on a better model.
            matching.sort(key=lambda voiceprint: -ratios[voiceprint])
            accepted += matching[: len(accepted)]
        return {}


def _by_name(names: Mapping[Voiceprint, str]) -> dict[str, list[Voiceprint]]:
    by_name = defaultdict(list)
    for voiceprint, name in names.items():
        by_name[name].append(voiceprint)
    return by_name


def _ratios_to(
    people: EnrolledPeople, model: Sequence[Voiceprint], tests: Sequence[Voiceprint]
) -> dict[Voiceprint, float]:
    """A test that the system cannot score gets 0, which says nothing either way."""
    return dict(zip(tests, np.nan_to_num(people.ratios_to(model, tests)).tolist(), strict=True))


@hookimpl
def register_enrolment_checks() -> list[type[EnrolmentCheck]]:
    return [LikeTheirOwn]
