"""Channels chosen by the recipe, or by a greedy search on the tuning speakers."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, runtime_checkable

import numpy as np

from spkframe.numerics import identification_margins, merged
from spkframe.plugin import (
    Arrays,
    Bools,
    Channels,
    ChannelSelector,
    Facts,
    Floats,
    Ints,
    Model,
    OptionError,
    Pipeline,
    Scorer,
    Source,
    SpkframeError,
    Training,
    TuningFrames,
    option,
)

Criterion = tuple[float, float]
"""The identification rate and, to break ties, the mean margin."""


def covered_hz(edges: Floats) -> float:
    """The width of the union of the bands `edges` [band, 2]."""
    return float(np.diff(merged(edges)).sum())


def channel_facts(label: str, columns: Ints, channels: Channels | None) -> Facts:
    """The columns as the paper numbers them and, for a filterbank, their share of its band."""
    runs = np.split(columns + 1, np.flatnonzero(np.diff(columns) != 1) + 1)
    spans = (f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)
    facts: Facts = {label: ",".join(spans)}
    if channels is not None and channels.kind == "filterbank":
        share = covered_hz(channels.edges[columns]) / covered_hz(channels.edges)
        facts["band_share"] = round(share, 3)
    return facts


@dataclass(frozen=True)
class FixedChannels(ChannelSelector):
    """Keeps the channels that the recipe names, numbered from 1.

    Give `first` and `count` for adjacent channels, or else `numbers`. It reports `centre_hz`, the
    middle of the band that they span, and `band_share`, the part of the filterbank's band that
    they cover. Besacier et al. keep channels 3 to 17 of telephone speech.
    """

    name = "channels"

    first: int = option(1, "The lowest channel kept", minimum=1)
    count: int | None = option(None, "How many are kept; by default all from `first` on", minimum=1)
    numbers: tuple[int, ...] = option((), "Any channels, in place of first and count", minimum=1)

    def check(self) -> None:
        if self.numbers and (self.first != 1 or self.count is not None):
            raise SpkframeError("give either numbers, or first and count, but not both")
        if len(set(self.numbers)) < len(self.numbers):
            raise OptionError(f"numbers names a channel twice: {list(self.numbers)}", "numbers")

    def keep(self, channels: Channels) -> Ints:
        highest = max(self.numbers, default=self.first + (self.count or 1) - 1)
        if highest > len(channels):
            raise SpkframeError(
                f"The step 'channels' asks for channel {highest}, but only {len(channels)} reach "
                "it. Ask for lower channels, or give the frontend more."
            )
        if self.numbers:
            return np.array([number - 1 for number in sorted(self.numbers)])
        return np.arange(self.first - 1, highest if self.count else len(channels))

    def facts(self, channels: Channels | None) -> Facts:
        if channels is None:
            return {}
        columns = self.keep(channels)
        facts = channel_facts("channels", columns, channels)
        if channels.kind == "filterbank":
            edges = channels.edges[columns]
            facts["centre_hz"] = round(float(edges.min() + edges.max()) / 2)
        return facts


class SubsetScores(Protocol):
    """The [model, test] scores of fixed enrolments and tests on any of their channels."""

    def on(self, columns: Ints) -> Floats: ...

    def without_each(self, columns: Ints) -> Iterator[Floats]: ...


@runtime_checkable
class SupportsSubsets(Protocol):
    """A scorer with this method spares the search a run of the pipeline for every subset."""

    def subset_scores(self, model: Model, tuning: TuningFrames) -> SubsetScores | None: ...


def criterion(scores: Floats, targets: Bools) -> Criterion:
    margins = identification_margins(scores, targets)
    return float(np.mean(margins > 0)), float(margins.mean())


class SubsetEvaluator:
    """The criterion of subsets of channels on the tuning trials."""

    def __init__(self, step: "ChannelSearch", training: Training) -> None:
        self.step = step
        self.training = training
        rest = training.rest
        if step.model is not None and step.scorer is not None:
            rest = Pipeline(rest.frontend, step.model, step.scorer, sample_rate=rest.sample_rate)
        self.rest = rest
        tuning = training.tuning_frames()
        self.targets = tuning.targets
        self.channel_count = len(tuning.enrolments[0].channels)
        self.shortcut = None
        is_scorer_alone = len(rest.frontend) == 1 and not rest.blocks and not rest.normalizers
        if is_scorer_alone and isinstance(rest.scorer, SupportsSubsets):
            self.shortcut = rest.scorer.subset_scores(rest.model, tuning)

    def on(self, subsets: Sequence[Ints]) -> list[Criterion]:
        if self.shortcut:
            return self._criteria(map(self.shortcut.on, subsets))
        candidates = [
            replace(self.step, count=len(subset), state={"ranking": subset}) for subset in subsets
        ]
        outcomes = self.training.try_out(candidates, self.rest)
        return [criterion(outcome.scores.values, outcome.targets) for outcome in outcomes]

    def without_each(self, columns: Ints) -> list[Criterion]:
        if self.shortcut:
            return self._criteria(self.shortcut.without_each(columns))
        return self.on([np.delete(columns, index) for index in range(len(columns))])

    def _criteria(self, matrices: Iterable[Floats]) -> list[Criterion]:
        return [criterion(scores, self.targets) for scores in matrices]


@dataclass(frozen=True)
class ChannelSearch(ChannelSelector):
    """Ranks the channels on the tuning speakers.

    Its state is `ranking`, the columns from best to worst, and `rates`, where `rates[n - 1]` is
    the identification rate of the first n.
    """

    count: int | None = option(
        None, "Channels kept; by default the number that tunes best", minimum=1, refit=False
    )
    model: Model | None = option(None, "Search with this model in place of the system's")
    scorer: Scorer | None = option(None, "The scorer of that model")

    def check(self) -> None:
        if (self.model is None) != (self.scorer is None):
            raise SpkframeError("to search with another model, give both model and scorer")
        if self.model and self.scorer and not self.scorer.accepts(self.model.output_kinds()):
            raise SpkframeError(
                f"the scorer '{self.scorer.name}' cannot score the model '{self.model.name}'"
            )

    def learns_from(self) -> set[Source]:
        searchers = [step for step in (self.model, self.scorer) if step]
        return {"tuning", *(source for step in searchers for source in step.learns_from())}

    def fit(self, training: Training) -> Arrays:
        ranking, rates = self.search(SubsetEvaluator(self, training))
        return {"ranking": np.array(ranking), "rates": np.array(rates)}

    @abstractmethod
    def search(self, evaluator: SubsetEvaluator) -> tuple[list[int], list[float]]:
        """The ranking and the rates."""

    def columns(self) -> Ints:
        ranking = self.state["ranking"]
        if self.count is None:
            # Among equal rates the largest set wins: the tuning trials give no cause to drop more.
            rates = self.state["rates"]
            best_size = np.flatnonzero(rates == rates.max())[-1] + 1
            return np.sort(ranking[:best_size])
        if self.count > len(ranking):
            raise SpkframeError(
                f"{self.name}.count is {self.count}, but only {len(ranking)} channels were ranked. "
                "Lower it."
            )
        return np.sort(ranking[: self.count])

    def keep(self, channels: Channels) -> Ints:
        return self.columns()

    def facts(self, channels: Channels | None) -> Facts:
        columns = self.columns()
        return {"kept": len(columns), **channel_facts("chosen", columns, channels)}


@dataclass(frozen=True)
class KnockOut(ChannelSearch):
    """Drops channels one at a time, each time the one missed least (Besacier et al., 3.3.3).

    Every round runs the rest of the system on the tuning speakers without each channel in turn,
    and drops the channel whose removal leaves the best identification rate. Our reading: equal
    rates go to the larger mean margin between the true speaker and the best other. A sweep over
    `count` searches once. An MGM with its own measures is searched by rank-one downdates of the
    inverse covariances, which is far quicker.
    """

    name = "knockout"

    def search(self, evaluator: SubsetEvaluator) -> tuple[list[int], list[float]]:
        left = list(range(evaluator.channel_count))
        [(rate_with_all, _)] = evaluator.on([np.array(left)])
        rates = [rate_with_all]
        dropped = []
        while len(left) > 1:
            criteria = evaluator.without_each(np.array(left))
            dropped.append(left.pop(criteria.index(max(criteria))))
            rates.append(max(criteria)[0])
        return left + dropped[::-1], rates[::-1]


@dataclass(frozen=True)
class Ascendant(ChannelSearch):
    """Adds channels one at a time, each time the one that helps most (Besacier et al., 3.4.3).

    Every round runs the rest of the system on the tuning speakers with each further channel in
    turn, and adds the one that gives the best identification rate. Our reading: equal rates go to
    the larger mean margin between the true speaker and the best other. A sweep over `count`
    searches once.
    """

    name = "ascendant"

    most: int | None = option(None, "Stop after this many channels; by default all", minimum=1)

    def search(self, evaluator: SubsetEvaluator) -> tuple[list[int], list[float]]:
        left = list(range(evaluator.channel_count))
        chosen: list[int] = []
        rates = []
        while left and len(chosen) != self.most:
            criteria = evaluator.on([np.sort([*chosen, column]) for column in left])
            chosen.append(left.pop(criteria.index(max(criteria))))
            rates.append(max(criteria)[0])
        return chosen, rates
