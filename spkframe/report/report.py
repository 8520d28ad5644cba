"""What a run returns: its figures, in every form."""

import io
import json
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from rich.console import Console, RenderableType

from spkframe.data.results import Experiment
from spkframe.report import exports
from spkframe.report.details import featured_rows
from spkframe.report.notes import legend, notes
from spkframe.report.rows import Row, rows_of
from spkframe.report.table import Table, table_of
from spkframe.report.terminal import BEST, TerminalTable

if TYPE_CHECKING:
    from spkframe.report.plots import Plots


class Report:
    """An experiment's figures. It prints as a table, in a terminal or a notebook."""

    def __init__(self, experiment: Experiment, columns: str = "all") -> None:
        self.experiment = experiment
        self._columns = columns

    def with_columns(self, columns: str) -> "Report":
        """The same report, with these figures in its table, such as `"eer,min_dcf"`."""
        return Report(self.experiment, columns)

    @cached_property
    def rows(self) -> tuple[Row, ...]:
        """One for each of the experiment's results, in their order."""
        return rows_of(self.experiment)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """The experiment's notes, then what the figures themselves call for."""
        return notes(self.experiment, self.rows)

    def as_dict(self) -> dict[str, Any]:
        """Plain data for strict JSON: a figure that is undefined or infinite is None."""
        experiment, costs = self.experiment, self.experiment.costs
        return {
            "title": experiment.title,
            "corpus": experiment.corpus,
            "synthetic": experiment.synthetic,
            "seed": experiment.seed,
            "costs": {option.name: getattr(costs, option.name) for option in costs.options()},
            "notes": list(self.notes),
            "results": [row.as_dict() for row in self.rows],
        }

    def to_csv(self) -> str:
        experiment = self.experiment
        return exports.to_csv(self.rows, experiment.corpus, synthetic=experiment.synthetic)

    def to_markdown(self) -> str:
        return exports.to_markdown(self._table, self._paragraphs)

    def to_latex(self) -> str:
        return exports.to_latex(self._table, self._paragraphs)

    def to_html(self) -> str:
        """The whole report as one page, which loads nothing from elsewhere."""
        from spkframe.report.page import page_html

        featured = featured_rows(self.rows)
        return page_html(self.experiment, self._table, self.notes, featured, self._plots)

    def files(self) -> Iterator[tuple[str, bytes]]:
        """The report's part of a run's folder: relative paths with `/`, and their contents."""
        yield "metrics.json", (json.dumps(self.as_dict(), indent=2) + "\n").encode()
        # Spreadsheets read UTF-8 only after a byte-order mark.
        sheet = self.to_csv()
        yield "table.csv", sheet.encode("ascii" if sheet.isascii() else "utf-8-sig")
        yield "table.md", self.to_markdown().encode()
        yield "table.tex", self.to_latex().encode()
        for plot in (*self._plots.overview, *self._plots.charts):
            yield f"plots/{plot.name}.png", plot.png
        yield "report.html", self.to_html().encode()

    def __rich__(self) -> RenderableType:
        experiment = self.experiment
        how_to_read = legend(experiment, self.rows, BEST)
        return TerminalTable(
            experiment.title, experiment.corpus, self._table, how_to_read, self.notes
        )

    def __str__(self) -> str:
        output = io.StringIO()
        Console(file=output, width=80, color_system=None, force_jupyter=False).print(self)
        return output.getvalue().rstrip("\n")

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from spkframe.report.page import table_html

        return table_html(self.experiment, self._table, self.notes)

    @cached_property
    def _plots(self) -> "Plots":
        from spkframe.report.plots import draw_plots

        return draw_plots(self.experiment, self.rows, featured_rows(self.rows))

    @cached_property
    def _table(self) -> Table:
        return table_of(self.rows, self._columns)

    @property
    def _paragraphs(self) -> list[str]:
        how_to_read = legend(self.experiment, self.rows, "Bold")
        return [f"Corpus: {self.experiment.corpus}. {how_to_read}", *self.notes]
