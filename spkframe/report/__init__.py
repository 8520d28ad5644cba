"""Tables, plots and the HTML page of an experiment."""

from spkframe.report.report import Report
from spkframe.report.rows import Gap, Row

__all__ = ["Gap", "Report", "Row"]
