"""The sentence that says which system leads, and whether its lead is more than chance."""

from collections.abc import Sequence
from dataclasses import dataclass

from spkframe._utils.text import listed
from spkframe.report.rows import LEVEL, Row, by_condition, grouped, row_names
from spkframe.report.table import LABELS

NAMED = 3


@dataclass(frozen=True)
class Contest:
    """One condition."""

    name: str
    leaders: list[str]
    close: list[str]
    """Behind, but not significantly."""
    beaten: list[str]

    @property
    def decided(self) -> bool:
        return len(self.leaders) == 1 and not self.close


def verdict(rows: Sequence[Row], metric: str) -> str:
    """Empty if no condition has two systems to compare."""
    contests = [
        _contest(name, rivals, metric)
        for name, group in by_condition(rows).items()
        if (rivals := [row for row in group if metric in row.gaps])
    ]
    if not contests:
        return ""
    figure = LABELS[metric].removesuffix(", %")
    if len(by_condition(rows)) == 1:
        return _of_one(contests[0], figure)
    return _of_several(contests, figure, everywhere=len(contests) == len(by_condition(rows)))


def baseline_verdict(rows: Sequence[Row], metric: str, baseline: str) -> str:
    found = {row: row.differences[metric] for row in rows if metric in row.differences}
    if not found:
        return f"No other system has a figure to compare with that of {baseline}."
    names, figure = row_names(rows), LABELS[metric].removesuffix(", %")
    if len(by_condition(rows)) > 1:
        names = {row: f"{row.system} ({row.condition})" for row in rows}
    clear = [
        row for row, each in found.items() if each.p_value is not None and each.p_value < LEVEL
    ]
    if not clear:
        return f"No system's {figure} differs significantly from that of {baseline}."
    sides = grouped(clear, lambda row: "lower" if found[row].difference < 0 else "higher")
    parts = [
        f"{side} for {_few([names[row] for row in sides[side]], 'rows')}"
        for side in ("lower", "higher")
        if side in sides
    ]
    return f"Against {baseline}, {figure} is significantly {', and '.join(parts)}."


def _contest(name: str, rows: Sequence[Row], metric: str) -> Contest:
    gaps = {row.system: row.gaps[metric] for row in rows}
    leaders = [system for system, gap in gaps.items() if gap.gap == 0]
    beaten = [system for system, gap in gaps.items() if gap.significant]
    return Contest(name, leaders, [s for s in gaps if s not in leaders + beaten], beaten)


def _few(names: Sequence[str], plural: str) -> str:
    short = len(names) == 1 or (len(names) <= NAMED and sum(map(len, names)) <= 70)
    return listed(names) if short else f"{len(names)} {plural}"


def _of_one(contest: Contest, figure: str) -> str:
    leaders, close, beaten = contest.leaders, contest.close, contest.beaten
    if len(leaders) > 1:
        start = f"{_few(leaders, 'systems')} tie for the lowest {figure}"
        if beaten:
            return f"{start}, significantly ahead of {_few(beaten, 'others')}."
        return start + (", and no gap is significant." if close else ".")
    start = f"{leaders[0]} has the lowest {figure}"
    if not close:
        return f"{start}, and its lead is significant."
    if not beaten:
        return f"{start}, but its lead is not significant."
    return f"{start}, but its lead over {_few(close, 'others')} is not significant."


def _of_several(contests: Sequence[Contest], figure: str, *, everywhere: bool) -> str:
    won = grouped(contests, lambda each: tuple(each.leaders))
    alone = {leaders[0]: where for leaders, where in won.items() if len(leaders) == 1}
    if len(won) == 1 and everywhere:
        verb = "has" if alone else "tie for"
        start = f"{_few(next(iter(won)), 'systems')} {verb} the lowest {figure} in every condition."
    elif len(contests) <= NAMED:
        parts = [
            f"{_few(leaders, 'systems')} {'tie' if leaders[1:] else 'leads'} in "
            + listed([each.name for each in where])
            for leaders, where in won.items()
        ]
        start = f"On {figure}, {'; '.join(parts)}."
    elif alone:
        system = max(alone, key=lambda system: len(alone[system]))
        start = f"{system} leads on {figure} in {len(alone[system])} of {len(contests)} conditions."
    else:
        start = f"Systems tie for the lowest {figure} in {len(contests)} conditions."
    decided = [each for each in contests if each.decided]
    if not decided:
        return start + " No lead is significant." * bool(alone)
    if len(decided) == len(contests):
        return f"{start} Every lead is significant."
    where = [c.name if len(alone) == 1 else f"{c.name} ({c.leaders[0]})" for c in decided]
    return f"{start} The lead is significant only in {_few(where, 'conditions')}."
