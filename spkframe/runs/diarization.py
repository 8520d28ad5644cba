"""Measures one RTTM file against another."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from rich.console import Group, RenderableType

from spkframe._utils.errors import SpkframeError
from spkframe._utils.terminal import Trimmed, as_text, plain, ruled_table
from spkframe._utils.text import counted, csv_text
from spkframe.audio import is_audio
from spkframe.lists import Turn, read_rttm, read_uem
from spkframe.metrics import DiarizationError, diarization_error
from spkframe.report.notes import collar_sentence

HEADINGS = ("Recording", "DER %", "Missed %", "False alarm %", "Confusion %", "Speech s")


@dataclass(frozen=True, repr=False)
class DiarizationReport:
    """Diarization errors by recording. It prints as a table."""

    output: str
    reference: str
    collar: float
    recordings: Mapping[str, DiarizationError]
    notes: tuple[str, ...]

    @property
    def total(self) -> DiarizationError:
        return sum(self.recordings.values(), DiarizationError())

    @property
    def der(self) -> float:
        return self.total.rate

    def as_dict(self) -> dict[str, Any]:
        """Errors are fractions of the reference's speech."""
        rows = [{"recording": name, **each.figures()} for name, each in self.recordings.items()]
        return self.total.figures() | {
            "collar": self.collar,
            "recordings": rows,
            "notes": list(self.notes),
        }

    def to_csv(self) -> str:
        return csv_text(self.as_dict()["recordings"])

    def __rich__(self) -> RenderableType:
        table = ruled_table([plain(each) for each in HEADINGS], range(1, len(HEADINGS)))
        rows = [(plain(name), each) for name, each in self.recordings.items()]
        for name, each in rows + [(plain("All", "bold"), self.total)] * (len(rows) > 1):
            *shares, seconds = each.figures().values()
            table.add_row(name, *(f"{100 * share:.1f}" for share in shares), f"{seconds:,.1f}")
        how = collar_sentence(self.collar)
        title = plain(f"{self.output}, against the reference {self.reference}", "bold")
        return Trimmed(Group(title, table, "", *map(plain, (how, *self.notes))))

    def __repr__(self) -> str:
        return as_text(self)


def evaluate_turns(
    output: Path, reference: Path, collar: float, uem: Path | None
) -> DiarizationReport:
    found, true = read_rttm(output), read_rttm(reference)
    if not true:
        raise SpkframeError(f"{reference}: the reference has no turns, so nothing can be measured.")
    notes = []
    ours = _matched(found, true)
    if found and not ours:
        first, wanted = next(iter(found)), next(iter(true))
        if len(found) > 1 or len(true) > 1:
            raise SpkframeError(
                f"{output}: none of its recordings, such as '{first}', is among those of the "
                f"reference, such as '{wanted}'. Name them alike, in each line's second field."
            )
        ours = {wanted: first}
        notes.append(f"The recording '{first}' is taken to be the reference's '{wanted}'.")
    if absent := [name for name in true if name not in ours]:
        notes.append(f"Counted as missed, since the output has no turns there: {_few(absent)}.")
    if extra := sorted(found.keys() - ours.values()):
        notes.append(f"Not scored, since the reference has no turns there: {_few(extra)}.")
    regions = {} if uem is None else _regions(uem, true)
    scored = {
        name: score_turns(
            found[ours[name]] if name in ours else [], turns, regions.get(name, []), collar
        )
        for name, turns in true.items()
    }
    errors = {name: each.error for name, each in scored.items()}
    if uem is not None:
        notes.append(f"Only the regions in {uem} are scored.")
        if lacking := [name for name in true if name not in regions]:
            notes.append(f"Scored from first turn to last, since it has none: {_few(lacking)}.")
    if (unscored := sum(each.unscored for each in scored.values())) >= 0.05:
        notes.append(
            f"As in md-eval, {unscored:,.1f} s of the output before the reference's first turn or "
            "after its last are not scored. To score them, give --uem."
        )
    if pooled := [name for name, each in scored.items() if each.pooled]:
        notes.append(f"Channels are pooled, since only one file tells them apart: {_few(pooled)}.")
    if not any(each.speech for each in errors.values()):
        remedy = "Give a smaller collar" if uem is None else f"Check the collar and {uem}"
        raise SpkframeError(f"{reference}: no speech is left to score. {remedy}.")
    return DiarizationReport(str(output), str(reference), collar, errors, tuple(notes))


class ScoredTurns(NamedTuple):
    error: DiarizationError
    unscored: float
    """Seconds of output before the reference's first turn or after its last."""
    pooled: bool
    """Whether only one of the output and the reference tells the channels apart."""


def score_turns(
    said: Sequence[Turn], true: Sequence[Turn], regions: Sequence[Turn], collar: float
) -> ScoredTurns:
    """One recording's, with each side of a call by itself, as md-eval scores it."""
    has_sides = [side[0].channel is not None for side in (true, said) if side]
    error, unscored = DiarizationError(), 0.0
    for channel in dict.fromkeys(each.channel for each in true) if all(has_sides) else [None]:
        own, right = _on(channel, said), _on(channel, true)
        scored = [(each.start, each.end) for each in _on(channel, regions)]
        if not scored:
            start, end = min(each.start for each in right), max(each.end for each in right)
            scored = [(start, end)]
            unscored += diarization_error(own, [], 0, [(0, start), (end, 1e9)]).false_alarm
        error += diarization_error(own, right, collar, scored)
    return ScoredTurns(error, unscored, len(set(has_sides)) > 1)


def _on(channel: int | None, turns: Sequence[Turn]) -> list[Turn]:
    return [turn for turn in turns if channel in (None, turn.channel)]


def _regions(uem: Path, true: Collection[str]) -> dict[str, list[Turn]]:
    """By the reference's names."""
    regions = read_uem(uem)
    if not (names := _matched(regions, true)):
        raise SpkframeError(
            f"{uem}: it has no region for any recording of the reference, such as "
            f"'{next(iter(true))}'. Name them alike, in each line's first field."
        )
    return {name: regions[theirs] for name, theirs in names.items()}


def _matched(found: Collection[str], true: Collection[str]) -> dict[str, str]:
    """The output's name for each recording: the same, or else the only one with the same stem."""
    stems = [_by_stem(set(these) - set(those)) for these, those in ((true, found), (found, true))]
    loose = {name: stems[1].get(stem) for stem, name in stems[0].items()}
    pairs = loose.items() | {(name, name) for name in true if name in found}
    return {theirs: ours for theirs, ours in pairs if theirs and ours}


def _by_stem(names: Collection[str]) -> dict[str, str | None]:
    stems: dict[str, str | None] = {}
    for name in names:
        stem = PurePosixPath(name).stem if is_audio(name) else PurePosixPath(name).name
        stem = stem.replace(" ", "_")
        stems[stem] = None if stem in stems else name
    return stems


def _few(names: list[str]) -> str:
    return ", ".join(names[:5]) + f" and {counted(len(names) - 5, 'other')}" * (len(names) > 5)
