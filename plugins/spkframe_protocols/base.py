"""What the protocols share: choosing speakers, giving each a role, and saying what was done."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from math import ceil
from typing import ClassVar

from spkframe.plugin import (
    Analyze,
    Corpus,
    Excerpt,
    Note,
    NotOffered,
    OptionError,
    Protocol,
    Rng,
    Span,
    SpkframeError,
    Split,
    Utterance,
    option,
    suggest,
)
from spkframe_protocols.speakers import (
    TOLERANCE,
    Plan,
    Roles,
    Spans,
    Speakers,
    draw,
    even_shares,
    roles_note,
    session_note,
)

BACKGROUND_EXCERPT_SECONDS = 15.0


@dataclass(frozen=True)
class SpeakerProtocol(Protocol):
    """A protocol that cuts each speaker alike. Subclasses say how, in `plan`."""

    max_tests: int | None = option(None, "The most tests of one speaker", minimum=1)
    impostor_share: float = option(
        0.0, "Share of the speakers who are tested but never enrolled", minimum=0, maximum=1
    )
    background_share: float = option(
        0.0, "Share of the speakers who give background speech", minimum=0, maximum=1
    )
    tuning_share: float = option(
        0.0, "Share of the speakers on whom steps are tuned", minimum=0, maximum=1
    )
    max_tuning_speakers: int | None = option(None, "Tune on at most this many speakers", minimum=2)
    tuning_in_background: bool = option(
        False, "Once steps are tuned, the tuning speakers join the background speakers"
    )
    background_seconds: float = option(120.0, "The most audio of one background speaker", minimum=1)
    max_speakers: int | None = option(None, "Use at most this many, chosen by the seed", minimum=2)
    group: str | None = option(None, "Use only this group of speakers, such as TIMIT's dr1")
    require_group: bool = option(True, "If false, a corpus without that group is used whole")

    reports_tuning_models: ClassVar[bool] = False
    """Whether the reported tests also meet the tuning speakers' models."""

    def check(self) -> None:
        if self.tuning_in_background and self.reports_tuning_models:
            raise OptionError(
                f"tuning_in_background does not suit {self.name}, which enrols the tuning speakers",
                "tuning_in_background",
            )

    @abstractmethod
    def plan(self, speakers: Speakers, seed: int, analyze: Analyze) -> dict[str, Plan]: ...

    @abstractmethod
    def enrolment_needs(self) -> str:
        """What a speaker must have to be enrolled, such as `120 s in one session`."""

    @abstractmethod
    def remedy(self, speakers: Speakers) -> str:
        """A sentence naming the options that would leave more speakers enrolled and tested."""

    def cut(self, corpus: Corpus, rng: Rng, analyze: Analyze) -> Split:
        seed = int(rng.integers(2**63))
        utterances, notes = self._in_group(corpus)
        speakers = Split.by_speaker(utterances)
        plans = self.plan(speakers, seed, analyze)
        enrollable = sum(bool(plan.enrolment) for plan in plans.values())
        if len(speakers) < 2:
            raise SpkframeError(
                f"{corpus.name}: {self.name} needs at least two speakers, and found "
                f"{', '.join(map(repr, speakers)) or 'none'}. Give --corpus the folder that has a "
                "sub-folder for each speaker."
            )
        if enrollable < 2:
            raise NotOffered(
                f"{corpus.name}: {self.name} needs at least two speakers with "
                f"{self.enrolment_needs()}, and found {enrollable} among {len(speakers)}. "
                f"{self.remedy(speakers)}"
            )
        roles = self._roles(corpus, plans, draw(speakers, plans, seed))
        for role, names in (("enrolled", roles.targets), ("tuning", roles.tuning)):
            if names and sum(bool(plans[name].tests) for name in names) < 2:
                raise NotOffered(
                    f"{corpus.name}: fewer than two {role} speakers have audio left for a test. "
                    f"{self.remedy(speakers)}"
                )

        def background_of(names: Sequence[str]) -> tuple[Excerpt, ...]:
            return tuple(
                Excerpt(f"{name}-b{number:02}", name, spans)
                for name in names
                for number, spans in enumerate(self._background(speakers[name]), 1)
            )

        background = background_of(roles.background)
        tuning = Split(_enrolments(roles.tuning, plans), _tests(roles.tuning, plans), background)
        if self.tuning_in_background:
            background += background_of(roles.tuning)
        models = roles.targets + roles.tuning if self.reports_tuning_models else roles.targets
        shared = [plans[name].shared_sessions() for name in roles.targets if plans[name].tests]
        return Split(
            _enrolments(models, plans),
            _tests(roles.targets + roles.impostors, plans),
            background,
            tuning if roles.tuning else None,
            notes=(*notes, self._roles_note(roles), session_note(shared)),
            left_out=self._left_out(roles, plans),
        )

    def _in_group(self, corpus: Corpus) -> tuple[Sequence[Utterance], list[Note]]:
        if self.group is None:
            return corpus.utterances, []
        groups = {utterance.group for utterance in corpus.utterances if utterance.group}
        wanted = {group for group in groups if group.casefold() == self.group.casefold()}
        if not wanted and not self.require_group:
            note = Note("group", "There is no group {group}, so none is picked.", group=self.group)
            return corpus.utterances, [note]
        if not wanted:
            raise SpkframeError(
                f"{corpus.name} has no group '{self.group}' (protocol.group). "
                f"{suggest(self.group, groups)}"
            )
        members = [utterance for utterance in corpus.utterances if utterance.group in wanted]
        return members, [Note("group", "Only group {group} is used.", group=self.group)]

    def _roles(self, corpus: Corpus, plans: Mapping[str, Plan], drawn: Sequence[str]) -> Roles:
        usable = drawn[: self.max_speakers]
        impostors, background, tuning = (
            int(share * len(usable) + 0.5)
            for share in (self.impostor_share, self.background_share, self.tuning_share)
        )
        if self.tuning_share:
            tuning = max(tuning, 2)  # one speaker has no impostor trials to tune on
        tuning = min(tuning, self.max_tuning_speakers or tuning)

        # Those who cannot enrol are set aside first, and then those with only one session.
        queue = sorted(
            usable, key=lambda name: (not plans[name].nontarget_only, not plans[name].same_session)
        )
        aside = impostors + background
        enrolled = [name for name in queue[aside:] if plans[name].enrolment]
        targets = len(enrolled) - tuning
        if targets < 2:
            raise SpkframeError(
                f"{corpus.name}: of {len(usable)} usable speakers, {impostors} are set aside as "
                f"impostors, {background} as background and {tuning} for tuning, which leaves "
                "fewer than two to enrol. Add speakers, or lower protocol.impostor_share, "
                "protocol.background_share or protocol.tuning_share."
            )
        return Roles(
            targets=sorted(enrolled[:targets]),
            impostors=sorted(queue[:impostors]),
            background=sorted(queue[impostors:aside]),
            tuning=sorted(enrolled[targets:]),
        )

    def _background(self, utterances: Sequence[Utterance]) -> list[Spans]:
        """Excerpts of one session each, from all of the speaker's sessions alike."""
        sessions = Split.by_session(utterances)
        # Many sessions would each give too little to learn from.
        del sessions[max(1, int(self.background_seconds / 3)) :]
        shares = even_shares(sessions, self.background_seconds)
        excerpts: list[Spans] = []
        for session, seconds in zip(sessions, shares, strict=True):
            count = max(1, ceil(seconds / BACKGROUND_EXCERPT_SECONDS - TOLERANCE))
            excerpts += islice(Span.pieces(map(Span.of, session), seconds / count), count)
        return excerpts

    def _roles_note(self, roles: Roles) -> Note:
        tuning = "enrolled for tuning" if self.reports_tuning_models else "for tuning"
        if self.tuning_in_background:
            tuning += " and background"
        by_role = {
            "enrolled and tested": roles.targets,
            "never enrolled": roles.impostors,
            "background": roles.background,
            tuning: roles.tuning,
        }
        return roles_note(by_role)

    def _left_out(self, roles: Roles, plans: Mapping[str, Plan]) -> dict[str, str]:
        lack = f"not enrolled, which needs {self.enrolment_needs()}"
        reasons = {name: lack for name, plan in plans.items() if not plan.enrolment}
        for name in roles.background:
            if name in reasons:
                reasons[name] = f"{lack}; used as background"
        for name in roles.impostors:
            if not plans[name].tests:
                reasons[name] = "too little audio for a test"
            elif name in reasons:
                reasons[name] = f"{lack}; used as an impostor"
        for name in roles.targets + roles.tuning:
            if not plans[name].tests:
                reasons[name] = "enrolled, with too little audio left for a test"
        return dict(sorted(reasons.items()))


def _enrolments(names: Sequence[str], plans: Mapping[str, Plan]) -> tuple[Excerpt, ...]:
    return tuple(Excerpt(name, name, plans[name].enrolment) for name in sorted(names))


def _tests(names: Sequence[str], plans: Mapping[str, Plan]) -> tuple[Excerpt, ...]:
    return tuple(
        Excerpt(f"{name}-{number:03}", name, spans)
        for name in sorted(names)
        for number, spans in enumerate(plans[name].tests, 1)
    )
