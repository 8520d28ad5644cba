"""The sentence that says which system leads, or differs from the baseline."""

from collections.abc import Sequence
from dataclasses import dataclass

from spkframe._utils.text import listed
from spkframe.report.rows import METRICS, Row, by_condition, grouped

MAX_NAMED, MAX_NAMED_LETTERS = 3, 70
"""Longer lists of systems or conditions are counted instead."""


@dataclass(frozen=True)
class Ranking:
    """The systems of one condition, by how they compare with the best."""

    condition: str
    leaders: list[str]
    close: list[str]
    """Behind, but not significantly."""
    worse: list[str]
    """Significantly behind."""

    @property
    def significant(self) -> bool:
        """Whether one system is significantly ahead of all the others."""
        return len(self.leaders) == 1 and not self.close


def verdict(rows: Sequence[Row], metric: str) -> str:
    """Which system leads, and whether significantly. Empty if there is nothing to compare."""
    conditions = by_condition(rows)
    compared = by_condition(row for row in rows if metric in row.gaps)
    rankings = [_ranking(name, compared[name], metric) for name in conditions if name in compared]
    if not rankings:
        return ""
    figure = METRICS[metric].label
    if len(conditions) == 1:
        return _verdict_of_one(rankings[0], figure)
    leads = _who_leads_where(rankings, figure, everywhere=len(rankings) == len(conditions))
    return f"{leads} {_where_significant(rankings)}".rstrip()


def baseline_verdict(rows: Sequence[Row], metric: str, baseline: str) -> str:
    differences = {row: row.differences[metric] for row in rows if metric in row.differences}
    if not differences:
        return f"No other system has a figure to compare with that of {baseline}."
    several_conditions = len(by_condition(rows)) > 1
    sides: dict[str, list[str]] = {"lower": [], "higher": []}
    for row, difference in differences.items():
        if difference.significant:
            name = f"{row.system} ({row.condition})" if several_conditions else row.system
            sides["lower" if difference.difference < 0 else "higher"].append(name)
    parts = [f"{side} for {_named(names, 'rows')}" for side, names in sides.items() if names]
    figure = METRICS[metric].label
    if not parts:
        return f"No system's {figure} differs significantly from that of {baseline}."
    return f"Against {baseline}, {figure} is significantly {', and '.join(parts)}."


def _ranking(condition: str, rows: Sequence[Row], metric: str) -> Ranking:
    gaps = {row.system: row.gaps[metric] for row in rows}
    leaders = [system for system, gap in gaps.items() if gap.gap == 0]
    worse = [system for system, gap in gaps.items() if gap.significant]
    close = [system for system in gaps if system not in leaders + worse]
    return Ranking(condition, leaders, close, worse)


def _named(names: Sequence[str], plural: str) -> str:
    """The names or, if they are too many for a sentence, their number with the noun `plural`."""
    fit = len(names) <= MAX_NAMED and sum(map(len, names)) <= MAX_NAMED_LETTERS
    return listed(names) if fit or len(names) == 1 else f"{len(names)} {plural}"


def _verdict_of_one(ranking: Ranking, figure: str) -> str:
    leaders, close, worse = ranking.leaders, ranking.close, ranking.worse
    if len(leaders) > 1:
        start = f"{_named(leaders, 'systems')} tie for the lowest {figure}"
        if worse:
            return f"{start}, significantly ahead of {_named(worse, 'others')}."
        return start + (", and no gap is significant." if close else ".")
    start = f"{leaders[0]} has the lowest {figure}"
    if not close:
        return f"{start}, and its lead is significant."
    if not worse:
        return f"{start}, but its lead is not significant."
    return f"{start}, but its lead over {_named(close, 'others')} is not significant."


def _who_leads_where(rankings: Sequence[Ranking], figure: str, *, everywhere: bool) -> str:
    """`everywhere` says that every condition has a ranking."""
    won = grouped(rankings, lambda ranking: tuple(ranking.leaders))
    sole_wins = {leaders[0]: len(wins) for leaders, wins in won.items() if len(leaders) == 1}
    if len(won) == 1 and everywhere:
        names = _named(rankings[0].leaders, "systems")
        verb = "has" if sole_wins else "tie for"
        return f"{names} {verb} the lowest {figure} in every condition."
    if len(rankings) <= MAX_NAMED:
        parts = []
        for leaders, wins in won.items():
            verb = "leads" if len(leaders) == 1 else "tie"
            conditions = listed([ranking.condition for ranking in wins])
            parts.append(f"{_named(leaders, 'systems')} {verb} in {conditions}")
        return f"On {figure}, {'; '.join(parts)}."
    if sole_wins:
        system = max(sole_wins, key=sole_wins.__getitem__)
        return f"{system} leads on {figure} in {sole_wins[system]} of {len(rankings)} conditions."
    return f"Systems tie for the lowest {figure} in {len(rankings)} conditions."


def _where_significant(rankings: Sequence[Ranking]) -> str:
    sole_leaders = {ranking.leaders[0] for ranking in rankings if len(ranking.leaders) == 1}
    significant = [ranking for ranking in rankings if ranking.significant]
    if not significant:
        return "No lead is significant." if sole_leaders else ""
    if len(significant) == len(rankings):
        return "Every lead is significant."
    places = [ranking.condition for ranking in significant]
    if len(sole_leaders) > 1:
        places = [f"{ranking.condition} ({ranking.leaders[0]})" for ranking in significant]
    return f"The lead is significant only in {_named(places, 'conditions')}."
