"""Tables, plots and the HTML page of an experiment."""

from spkframe.report.report import Report
from spkframe.report.rows import Difference, Gap, Row
from spkframe.report.trials import TrialRow

__all__ = ["Difference", "Gap", "Report", "Row", "TrialRow"]
