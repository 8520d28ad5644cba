"""Measures one RTTM file against another."""

import io
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from rich.console import Console, Group, RenderableType

from spkframe._utils.errors import SpkframeError
from spkframe._utils.terminal import Trimmed, plain, ruled_table
from spkframe._utils.text import counted, csv_text
from spkframe.audio import is_audio
from spkframe.lists import read_rttm
from spkframe.metrics import DiarizationError, diarization_error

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
        rows = [{"recording": name, **_figures(each)} for name, each in self.recordings.items()]
        return _figures(self.total) | {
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
            *shares, seconds = _figures(each).values()
            table.add_row(name, *(f"{100 * share:.1f}" for share in shares), f"{seconds:,.1f}")
        collar = f"{self.collar:g} s on each side of a boundary" if self.collar else "no collar"
        how = f"Overlapping speech is scored, with {'a collar of ' * bool(self.collar)}{collar}."
        title = plain(f"{self.output}, against the reference {self.reference}", "bold")
        return Trimmed(Group(title, table, "", *map(plain, (how, *self.notes))))

    def __repr__(self) -> str:
        output = io.StringIO()
        Console(file=output, width=80, color_system=None, force_jupyter=False).print(self)
        return output.getvalue().rstrip("\n")


def _figures(error: DiarizationError) -> dict[str, float]:
    return {
        "der": error.rate,
        "missed": error.share(error.missed),
        "false_alarm": error.share(error.false_alarm),
        "confusion": error.share(error.confusion),
        "speech_seconds": error.speech,
    }


def evaluate_turns(output: Path, reference: Path, collar: float) -> DiarizationReport:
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
    errors = {
        name: diarization_error(found[ours[name]] if name in ours else [], turns, collar)
        for name, turns in true.items()
    }
    if not any(each.speech for each in errors.values()):
        raise SpkframeError(f"{reference}: no speech is left to score. Give a smaller collar.")
    return DiarizationReport(str(output), str(reference), collar, errors, tuple(notes))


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
        stems[stem] = None if stem in stems else name
    return stems


def _few(names: list[str]) -> str:
    return ", ".join(names[:5]) + f" and {counted(len(names) - 5, 'other')}" * (len(names) > 5)
