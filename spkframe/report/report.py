"""What a run returns: its figures, in every form."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from rich.console import RenderableType

from spkframe._utils.errors import SpkframeError, suggest
from spkframe._utils.notes import Note
from spkframe._utils.terminal import as_text
from spkframe.data.results import Experiment, Result
from spkframe.report import exports, row_plots, trial_plots
from spkframe.report.conversations import ConversationRow
from spkframe.report.groups import broken_down, column_of, how_grouped
from spkframe.report.notes import essential, notes_on
from spkframe.report.plotting import Draw, Plot, draw_on, render
from spkframe.report.rows import (
    METRICS,
    Comparison,
    Row,
    check_baseline,
    compared,
    defined,
    with_differences,
    with_gaps,
)
from spkframe.report.table import (
    ALL,
    Table,
    column_names,
    comparisons_table,
    main_columns,
    ranking_metric,
    table_of,
)
from spkframe.report.terminal import TerminalTable
from spkframe.report.trials import TrialRow, detailed_rows, lowest_eer
from spkframe.report.verdicts import baseline_verdict, verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Report:
    """An experiment's figures. It prints as a table, in a terminal or a notebook."""

    def __init__(
        self,
        experiment: Experiment,
        *,
        columns: str | Sequence[str] | None = None,
        baseline: str | None = None,
        by: str | None = None,
    ) -> None:
        self.experiment = experiment
        self.task = experiment.task
        if by is not None:
            self.task.check_has_groups()
            for result in experiment.scored:
                column_of(result, by)
        if baseline is not None:
            check_baseline(baseline, [result.system for result in experiment.results])
        facts = (name for result in experiment.results for name in result.facts)
        self.columns = () if columns is None else column_names(columns, facts, self.task)
        self.baseline, self.by = baseline, by

    def with_columns(self, columns: str | Sequence[str] | None) -> "Report":
        """The same results with these columns in the table, such as `"eer,seconds"` or `"all"`."""
        return self._view(columns, self.baseline)

    def with_baseline(self, system: str | None) -> "Report":
        """The same results, with each system's difference from this one, and its p-value."""
        return self._view(self.columns, system)

    def with_groups(self, by: str | None) -> "Report":
        """The same results, also broken down by a column, or by `"sex"` or `"duration"`."""
        return Report(self.experiment, columns=self.columns, baseline=self.baseline, by=by)

    @cached_property
    def rows(self) -> tuple[TrialRow | ConversationRow, ...]:
        """One for each of the experiment's results, in their order, and then for each group."""
        if self.baseline is None:
            return self._measured
        return with_differences(self._measured, self.baseline)

    @cached_property
    def comparisons(self) -> tuple[Comparison, ...]:
        """Each pair that the recipe declares, in each condition where both of its systems ran."""
        return compared(self.rows, self.experiment.compare)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """The experiment's notes, then what the figures themselves call for."""
        return tuple(map(str, self._notes))

    @cached_property
    def verdict(self) -> str:
        """Which system leads, or differs from the baseline, and whether that is significant."""
        if self.baseline is None:
            return verdict(self.rows, self._ranking_metric)
        return baseline_verdict(self.rows, self._ranking_metric, self.baseline)

    def as_dict(self) -> dict[str, Any]:
        """Plain data for strict JSON: a figure that is undefined or infinite is None."""
        experiment = self.experiment
        return {
            "title": experiment.title,
            "corpus": experiment.corpus,
            "synthetic": experiment.synthetic,
            "seed": experiment.seed,
            **self.task.settings(experiment.costs),
            "baseline": self.baseline,
            "by": self.by,
            "verdict": self.verdict,
            "notes": list(self.notes),
            "results": [row.as_dict() for row in self.rows],
            "comparisons": [comparison.as_dict() for comparison in self.comparisons],
            "skipped": [asdict(skipped) for skipped in experiment.skipped],
        }

    def to_csv(self) -> str:
        """Every column, unless some were chosen."""
        chosen = () if ALL in self.columns else self.columns
        return exports.to_csv(self.experiment, self.rows, chosen)

    def to_markdown(self) -> str:
        """Every column, unless some were chosen."""
        table = self._table if self.columns else self._full_table
        return exports.to_markdown(table, self.notes)

    def to_latex(self) -> str:
        """The columns that a terminal shows."""
        return exports.to_latex(self._table, self.notes)

    def to_html(self) -> str:
        """The whole report as one page, which loads nothing from elsewhere."""
        from spkframe.report.page import page_html

        svgs = {plot: files["svg"] for plot, files in self._plot_files.items()}
        return page_html(self._full_table, self.notes, svgs, detailed_rows(_of_trials(self.rows)))

    def plot_det(self, ax: "Axes | None" = None, *, condition: str | None = None) -> "Axes":
        """DET curves, of one condition or of all. Each plot is drawn on `ax` or a new figure."""
        return self._draw(ax, partial(trial_plots.draw_det, rows=self._with_scores(condition)))

    def plot_results(
        self, ax: "Axes | None" = None, *, metric: str | None = None, condition: str | None = None
    ) -> "Axes":
        """Each row's figure and interval. `metric` is by default the one that ranks systems."""
        metric = self._metric(metric)
        rows = self._chosen(metric, condition)
        return self._draw(ax, partial(row_plots.draw_results, rows=rows, metric=metric))

    def plot_sweep(
        self,
        ax: "Axes | None" = None,
        *,
        metric: str | None = None,
        condition: str | None = None,
        x: str | None = None,
    ) -> "Axes":
        """A figure against `x`, a swept option or a fact; by default as the recipe says."""
        metric, figure = self._metric(metric), self.experiment.figure
        rows = self._chosen(metric, condition)
        swept = {name for row in rows if row.sweep for name in (*row.sweep, *row.facts)}
        if not swept:
            raise SpkframeError("Nothing was swept here. plot_results() draws the table.")
        if x not in (None, figure.x):
            without_steps = [name.rpartition(".")[2] for name in swept]
            _check("swept option or fact", x, [*swept, *without_steps])
            figure = replace(figure, x=x or "", x_label="", log_x=False)
        return self._draw(
            ax, partial(row_plots.draw_sweep, rows=rows, figure=figure, metric=metric)
        )

    def plot_scores(
        self, ax: "Axes | None" = None, *, system: str | None = None, condition: str | None = None
    ) -> "Axes":
        """Target and non-target scores of one row: of those named, the one with the lowest EER."""
        result = _one_of(self._with_scores(condition), system)
        return self._draw(ax, partial(trial_plots.draw_scores, result=result))

    def plot_tippett(
        self, ax: "Axes | None" = None, *, system: str | None = None, condition: str | None = None
    ) -> "Axes":
        """The Tippett plot of one calibrated row, which is chosen as in `plot_scores`."""
        result = _one_of(self._with_scores(condition), system, calibrated=True)
        return self._draw(ax, partial(trial_plots.draw_tippett, result=result))

    def plot_ece(
        self, ax: "Axes | None" = None, *, system: str | None = None, condition: str | None = None
    ) -> "Axes":
        """The empirical cross-entropy of one calibrated row against the prior odds."""
        result = _one_of(self._with_scores(condition), system, calibrated=True)
        return self._draw(ax, partial(trial_plots.draw_ece, result=result))

    def plot_chart(self, ax: "Axes | None" = None, *, number: int = 1) -> "Axes":
        """One of the charts of the systems' analyses, numbered as in the run's folder."""
        charts = [chart for row in _of_trials(self.rows) for chart in row.result.charts]
        if not 1 <= number <= len(charts):
            raise SpkframeError(f"There is no chart {number}. This report has {len(charts)}.")
        return self._draw(ax, partial(row_plots.draw_chart, chart=charts[number - 1]))

    def files(self) -> Iterator[tuple[str, bytes]]:
        """The report's part of a run's folder: relative paths with `/`, and their contents."""
        yield "metrics.json", (json.dumps(self.as_dict(), indent=2) + "\n").encode()
        # Spreadsheets read UTF-8 only after a byte-order mark.
        sheet = exports.to_csv(self.experiment, self.rows)
        yield "table.csv", sheet.encode("ascii" if sheet.isascii() else "utf-8-sig")
        yield "table.md", self.to_markdown().encode()
        yield "table.tex", self.to_latex().encode()
        for plot, files in self._plot_files.items():
            for suffix, data in files.items():
                yield f"plots/{plot.name}.{suffix}", data
        yield "report.html", self.to_html().encode()

    def __rich__(self) -> RenderableType:
        return TerminalTable(self._table, self._shown_notes)

    def __str__(self) -> str:
        return as_text(self)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from spkframe.report.page import table_html

        return table_html(self._table, self._shown_notes)

    def _view(self, columns: str | Sequence[str] | None, baseline: str | None) -> "Report":
        view = Report(self.experiment, columns=columns, baseline=baseline, by=self.by)
        view._measured = self._measured
        return view

    @cached_property
    def _measured(self) -> tuple[TrialRow | ConversationRow, ...]:
        experiment = self.experiment
        costs, seed = experiment.costs, experiment.seed
        rows: list[TrialRow | ConversationRow] = []
        rows += [TrialRow.of(result, costs, seed) for result in experiment.scored]
        rows += [ConversationRow.of(result, seed) for result in experiment.diarized]
        if self.by is not None:
            groups = broken_down(experiment.scored, self.by)
            rows += [replace(TrialRow.of(part, costs, seed), group=name) for name, part in groups]
        return with_gaps(rows)

    @cached_property
    def _notes(self) -> list[Note]:
        notes = notes_on(self.experiment, self.rows)
        if self.by is not None:
            notes.append(how_grouped(self.experiment.scored[0], self.by))
        return notes

    @cached_property
    def _ranking_metric(self) -> str:
        return ranking_metric(self.experiment, self.rows, self.columns)

    @cached_property
    def _table(self) -> Table:
        if ALL in self.columns:
            return self._full_table
        has_baseline = self.baseline is not None
        names = self.columns or main_columns(
            self.rows, self._ranking_metric, with_baseline=has_baseline
        )
        return self._table_of(names, names if has_baseline else ())

    @cached_property
    def _full_table(self) -> Table:
        return self._table_of([ALL], [] if self.baseline is None else [self._ranking_metric])

    def _table_of(self, names: Sequence[str], against_baseline: Sequence[str]) -> Table:
        table = table_of(self.experiment, self.verdict, self.rows, names, against_baseline)
        chosen = [name for name in self.columns if name in METRICS]
        metrics = defined(chosen or self.experiment.figure.metrics, self.rows)
        comparisons = comparisons_table(
            self.experiment, self.comparisons, metrics or [self._ranking_metric]
        )
        return replace(table, comparisons=comparisons)

    @property
    def _shown_notes(self) -> Sequence[str]:
        return self.notes if ALL in self.columns else essential(self._notes, self.experiment.title)

    @cached_property
    def _plot_files(self) -> dict[Plot, dict[str, bytes]]:
        rows, figure = self._measured, self.experiment.figure
        every = [
            *row_plots.sweep_plots(rows, figure, self.task.ranked_by),
            *row_plots.results_plots(rows, figure, self.task.ranked_by),
            *trial_plots.trial_plots(_of_trials(rows)),
            *row_plots.chart_plots({row: row.result.charts for row in _of_trials(rows)}),
        ]
        return {plot: render(plot, self._caveat) for plot in every}

    @property
    def _caveat(self) -> str:
        """A plot may be shown without its report, so it must say this itself."""
        return "Synthetic voices" if self.experiment.synthetic else ""

    def _draw(self, axes: "Axes | None", draw: Draw) -> "Axes":
        return draw_on(axes, draw, self._caveat)

    def _metric(self, metric: str | None) -> str:
        _check("metric", metric, defined(METRICS, self.rows))
        return metric or self._ranking_metric

    def _with_scores(self, condition: str | None) -> list[TrialRow]:
        if self.experiment.diarized:
            raise SpkframeError("A run on conversations has no scores. Use plot_results().")
        return _of_trials(self._chosen("eer", condition))

    def _chosen(self, metric: str, condition: str | None) -> list[Row]:
        rows: list[Row] = [row for row in self.rows if row.figure(metric) is not None]
        if not rows:
            raise SpkframeError("There is nothing to draw without target and non-target trials.")
        _check("condition", condition, [row.condition for row in rows])
        return [row for row in rows if condition in (None, row.condition)]


def _of_trials(rows: Sequence[Row]) -> list[TrialRow]:
    return [row for row in rows if isinstance(row, TrialRow)]


def _one_of(rows: Sequence[TrialRow], system: str | None, *, calibrated: bool = False) -> Result:
    """The result with the lowest EER. A group's is taken only if its condition was asked for."""
    _check("system", system, [row.system for row in rows])
    rows = [row for row in rows if system in (None, row.system)]
    if calibrated:
        rows = [row for row in rows if row.result.calibrated]
    if not rows:
        raise SpkframeError("This plot is for calibrated scores, and these are not.")
    return lowest_eer([row for row in rows if row.group is None] or rows).result


def _check(kind: str, name: str | None, known: Sequence[str]) -> None:
    if name is not None and name not in known:
        raise SpkframeError(f"This report has no {kind} '{name}'. {suggest(name, set(known))}")
