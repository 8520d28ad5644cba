"""Tables, plots and the HTML page of an experiment."""

from spkframe.report.conversations import ConversationRow
from spkframe.report.report import Report
from spkframe.report.rows import Comparison, Difference, Gap, Row
from spkframe.report.trials import TrialRow

__all__ = ["Comparison", "ConversationRow", "Difference", "Gap", "Report", "Row", "TrialRow"]
