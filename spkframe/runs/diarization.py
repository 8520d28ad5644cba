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
from spkframe.data.tasks import ConversationTask
from spkframe.lists import Turn, read_rttm, read_uem
from spkframe.metrics import DiarizationError, diarization_error
from spkframe.report.rows import grouped

NAMES_SHOWN = 5
LEAST_NOTED_SECONDS = 0.05
"""Less output than this may go unscored without a note."""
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
        rows = [{"recording": name, **error.figures()} for name, error in self.recordings.items()]
        return self.total.figures() | {
            "collar": self.collar,
            "recordings": rows,
            "notes": list(self.notes),
        }

    def to_csv(self) -> str:
        return csv_text(self.as_dict()["recordings"])

    def __rich__(self) -> RenderableType:
        table = ruled_table([plain(heading) for heading in HEADINGS], range(1, len(HEADINGS)))
        rows = [(plain(name), error) for name, error in self.recordings.items()]
        if len(rows) > 1:
            rows.append((plain("All", "bold"), self.total))
        for name, error in rows:
            *shares, seconds = error.figures().values()
            table.add_row(name, *(f"{100 * share:.1f}" for share in shares), f"{seconds:,.1f}")
        title = plain(f"{self.output}, against the reference {self.reference}", "bold")
        sentences = [*ConversationTask(self.collar).legend(), *self.notes]
        return Trimmed(Group(title, table, "", *map(plain, sentences)))

    def __repr__(self) -> str:
        return as_text(self)


def evaluate_turns(
    output: Path, reference: Path, collar: float, uem: Path | None
) -> DiarizationReport:
    said, true = read_rttm(output), read_rttm(reference)
    if not true:
        raise SpkframeError(f"{reference}: the reference has no turns, so nothing can be measured.")
    notes: list[str] = []
    names = _output_names(output, said, true, notes)
    said = {true_name: said[name] for true_name, name in names.items()}
    regions = {} if uem is None else _read_regions(uem, true, notes)
    scored = {
        name: score_turns(said.get(name, []), turns, regions.get(name, []), collar)
        for name, turns in true.items()
    }
    unscored = sum(recording.unscored for recording in scored.values())
    if unscored >= LEAST_NOTED_SECONDS:
        notes.append(
            f"As in md-eval, {unscored:,.1f} s of the output before the reference's first turn or "
            "after its last are not scored. To score them, give --uem."
        )
    if pooled := [name for name, recording in scored.items() if recording.pooled]:
        notes.append(f"Channels are pooled, since only one file tells them apart: {_few(pooled)}.")
    errors = {name: recording.error for name, recording in scored.items()}
    if not any(error.speech for error in errors.values()):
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
    name_channels = [turns[0].channel is not None for turns in (true, said) if turns]
    channels = dict.fromkeys(turn.channel for turn in true) if all(name_channels) else [None]
    error, unscored = DiarizationError(), 0.0
    for channel in channels:
        said_here, true_here = _on(channel, said), _on(channel, true)
        scored = [(region.start, region.end) for region in _on(channel, regions)]
        if not scored:
            start = min(turn.start for turn in true_here)
            end = max(turn.end for turn in true_here)
            scored, outside = [(start, end)], [(0, start), (end, 1e9)]
            unscored += diarization_error(said_here, [], 0, outside).false_alarm
        error += diarization_error(said_here, true_here, collar, scored)
    return ScoredTurns(error, unscored, pooled=len(set(name_channels)) > 1)


def _on(channel: int | None, turns: Sequence[Turn]) -> list[Turn]:
    return [turn for turn in turns if channel in (None, turn.channel)]


def _output_names(
    output: Path, said: Collection[str], true: Collection[str], notes: list[str]
) -> dict[str, str]:
    """For each recording of the reference, its name in the output, if it is there."""
    names = _matched(said, true)
    if said and not names:
        first, wanted = next(iter(said)), next(iter(true))
        if len(said) > 1 or len(true) > 1:
            raise SpkframeError(
                f"{output}: none of its recordings, such as '{first}', is among those of the "
                f"reference, such as '{wanted}'. Name them alike, in each line's second field."
            )
        names = {wanted: first}
        notes.append(f"The recording '{first}' is taken to be the reference's '{wanted}'.")
    if absent := [name for name in true if name not in names]:
        notes.append(f"Counted as missed, since the output has no turns there: {_few(absent)}.")
    if extra := sorted(set(said) - set(names.values())):
        notes.append(f"Not scored, since the reference has no turns there: {_few(extra)}.")
    return names


def _read_regions(uem: Path, true: Collection[str], notes: list[str]) -> dict[str, list[Turn]]:
    """By the names `true` that the reference gives the recordings."""
    regions = read_uem(uem)
    if not (names := _matched(regions, true)):
        raise SpkframeError(
            f"{uem}: it has no region for any recording of the reference, such as "
            f"'{next(iter(true))}'. Name them alike, in each line's first field."
        )
    notes.append(f"Only the regions in {uem} are scored.")
    if lacking := [name for name in true if name not in names]:
        notes.append(f"Scored from first turn to last, since it has none: {_few(lacking)}.")
    return {true_name: regions[name] for true_name, name in names.items()}


def _matched(given: Collection[str], true: Collection[str]) -> dict[str, str]:
    """For each true name, the given one that is the same, or else the only one with its stem."""
    names = {name: name for name in true if name in given}
    given_by_stem = grouped(set(given) - names.keys(), _stem)
    for stem, true_names in grouped(set(true) - names.keys(), _stem).items():
        candidates = given_by_stem.get(stem, [])
        if len(true_names) == len(candidates) == 1:
            names[true_names[0]] = candidates[0]
    return names


def _stem(name: str) -> str:
    path = PurePosixPath(name)
    return (path.stem if is_audio(name) else path.name).replace(" ", "_")


def _few(names: list[str]) -> str:
    shown = ", ".join(names[:NAMES_SHOWN])
    rest = names[NAMES_SHOWN:]
    return f"{shown} and {counted(len(rest), 'other')}" if rest else shown
