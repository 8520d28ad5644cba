"""The HTML report, and the table alone for a notebook."""

from base64 import b64encode
from collections.abc import Mapping, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from spkframe._utils.text import visible
from spkframe.report.conversations import ConversationRow
from spkframe.report.notes import comparisons_legend, failures, legend, sizes
from spkframe.report.plotting import Plot
from spkframe.report.rows import METRICS, by_condition, row_names
from spkframe.report.table import Cell, Table, figure_cell
from spkframe.report.trials import Confusion, SexGroup, TrialRow

BY_SEX = ("id_error", "eer", "min_dcf")
TEMPLATES = Environment(
    loader=PackageLoader("spkframe.report", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    # Markup, which is a subclass, passes as it is.
    finalize=lambda value: visible(value) if type(value) is str else value,
)
TEMPLATES.filters["base64"] = lambda data: b64encode(data).decode()
TEMPLATES.globals |= {"legend": legend, "comparisons_legend": comparisons_legend, "sizes": sizes}


def table_html(table: Table, notes: Sequence[str]) -> str:
    return TEMPLATES.get_template("table.jinja").render(table=table, notes=notes)


def page_html(
    table: Table, notes: Sequence[str], svgs: Mapping[Plot, bytes], detailed: Sequence[TrialRow]
) -> str:
    """The `detailed` rows also get their most confused speakers and their errors by sex."""
    charts = [plot for plot in svgs if plot.name.startswith("chart-")]
    names = row_names(table.rows)
    sexes = [
        (names[row], group, [_sex_cell(group, metric) for metric in BY_SEX])
        for row in detailed
        if row.group is None
        for group in row.by_sex(table.experiment.costs, table.experiment.seed)
    ]
    return TEMPLATES.get_template("page.jinja").render(
        experiment=table.experiment,
        table=table,
        notes=notes,
        svgs=svgs,
        overview=[plot for plot in svgs if plot not in charts],
        charts=charts,
        detailed=len(detailed),
        confusions=[(names[row], *_confusions(row)) for row in detailed],
        sexes=sexes,
        sex_labels=[METRICS[metric].heading for metric in BY_SEX],
        failures=failures(table.rows),
        recordings=_by_recording(table),
    )


def _by_recording(table: Table) -> dict[str, tuple[list[str], list[tuple[object, ...]]]]:
    """For each condition, its systems, and for each recording the figures of those systems."""
    diarized = [row for row in table.rows if isinstance(row, ConversationRow)]
    tables = {}
    for condition, rows in by_condition(diarized).items():
        columns = [row.by_recording() for row in rows]
        tables[condition] = [row.system for row in rows], list(zip(*columns, strict=True))
    return tables


def _confusions(row: TrialRow) -> tuple[str, list[Confusion]]:
    """What is counted, and the pairs with most of that."""
    if (pairs := row.misidentifications()) is not None:
        return "Tests", pairs
    return "False alarms", row.false_acceptances()


def _sex_cell(group: SexGroup, metric: str) -> Cell:
    if estimate := group.measurement.estimates.get(metric):
        digits = 1 if METRICS[metric].percent else 3
        return figure_cell(metric, estimate.value, estimate.interval, digits)
    return Cell("-")
