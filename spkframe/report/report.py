"""What a run returns: its figures, in every form."""

import io
import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from rich.console import Console, RenderableType

from spkframe.report import exports
from spkframe.report.notes import legend, notes
from spkframe.report.rows import Row, rows_of
from spkframe.report.table import Table, table_of
from spkframe.report.terminal import BEST, TerminalTable
from spkframe.results import Experiment


class Report:
    """An experiment's figures. It prints as a table, in a terminal or a notebook."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment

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

    def files(self) -> Iterator[tuple[str, bytes]]:
        """The report's part of a run's folder: relative paths with `/`, and their contents."""
        yield "metrics.json", (json.dumps(self.as_dict(), indent=2) + "\n").encode()
        # Spreadsheets read UTF-8 only after a byte-order mark.
        yield "table.csv", self.to_csv().encode("utf-8" if self.to_csv().isascii() else "utf-8-sig")
        yield "table.md", self.to_markdown().encode()
        yield "table.tex", self.to_latex().encode()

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

    @cached_property
    def _table(self) -> Table:
        return table_of(self.rows)

    @property
    def _paragraphs(self) -> list[str]:
        how_to_read = legend(self.experiment, self.rows, "Bold")
        return [f"Corpus: {self.experiment.corpus}. {how_to_read}", *self.notes]
