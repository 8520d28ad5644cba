"""What a run measured: scores or turns, and all that a table or a report says about them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from spkframe._utils.notes import Note
from spkframe.data.arrays import Floats, Ints
from spkframe.data.charts import Chart
from spkframe.data.options import Configurable, option
from spkframe.data.recording import Turn
from spkframe.data.tasks import ConversationTask, MetricName, Task, TrialTask
from spkframe.data.trials import Costs, Trials

Pair: TypeAlias = tuple[str, str]
"""The names of two systems. The first is the baseline that the second is tested against."""


@dataclass(frozen=True)
class Figure(Configurable):
    """How sweeps are drawn: a recipe's `[figure]` table."""

    title: str = option("", "Title of the figure")
    metrics: tuple[MetricName, ...] = option(("id_error", "eer"), "One panel for each")
    x: str = option("", "A swept option or a step's fact; by default the last option swept")
    x_label: str = option("", "Label of that axis, with its unit")
    log_x: bool = option(False, "Whether that axis is logarithmic")


@dataclass(frozen=True, eq=False)
class Result:
    """One system under one condition."""

    system: str
    """With its sweep point, such as `gmm[components=8]`."""
    condition: str
    trials: Trials
    scores: Floats
    """Shaped like `trials.target`; -inf where a trial could not be scored."""
    seconds: float
    """Time that this run spent on it. Work shared by several systems is split among them."""
    family: str
    """The system's name in the recipe, without the sweep point."""
    sweep: Mapping[str, float | int | str | bool] = field(default_factory=dict)
    facts: Mapping[str, float | int | str] = field(default_factory=dict)
    """What its steps report, such as a tuned share or the channels kept."""
    failures: Mapping[str, str] = field(default_factory=dict)
    """The cause, for each test, model or other excerpt with audio that could not be judged."""
    calibrated: bool = False
    """Whether scores are log-likelihood ratios, so that Cllr and actual DCF mean something."""
    charts: tuple[Chart, ...] = ()
    audio: str = ""
    """A digest of the enrolments and tests. Only results that share it can be compared in pairs."""
    given_truth: bool = False
    """Whether its steps were tuned on these trials."""


@dataclass(frozen=True, eq=False)
class ConversationResult:
    """One system's diarization under one condition. Fields that `Result` has mean the same."""

    system: str
    condition: str
    family: str
    recordings: tuple[str, ...]
    turns: Floats
    """[turn, 5] the index of its recording, its start and end in seconds, its speaker's number,
    and its channel or else -1."""
    errors: Floats
    """[recording, 4] seconds of scored speech, and of missed, false and confused speech."""
    speakers: Ints
    """[recording, 2] how many people the system found, and how many there are."""
    given_truth: bool = False
    """Whether it was given the true turns or the true count."""
    seconds: float = 0.0
    sweep: Mapping[str, float | int | str | bool] = field(default_factory=dict)
    facts: Mapping[str, float | int | str] = field(default_factory=dict)
    failures: Mapping[str, str] = field(default_factory=dict)
    """The cause, for each recording that it gave no turns for."""
    audio: str = ""
    """A digest of the recordings and their true turns."""

    def turns_by_recording(self) -> dict[str, list[Turn]]:
        turns: dict[str, list[Turn]] = {name: [] for name in self.recordings}
        for recording, start, end, speaker, side in self.turns.tolist():
            channel = None if side < 0 else int(side)
            turn = Turn(start, end, f"speaker {speaker:.0f}", channel=channel)
            turns[self.recordings[int(recording)]].append(turn)
        return turns


@dataclass(frozen=True)
class Skipped:
    """A system that could not run under one condition."""

    system: str
    condition: str
    family: str
    reason: str
    """One or more sentences: the cause and, if there is one, the remedy."""


@dataclass(frozen=True, eq=False)
class Experiment:
    """Every result of one recipe on one corpus, or of several being compared."""

    title: str
    corpus: str
    results: tuple[Result | ConversationResult, ...]
    """All of one kind."""
    synthetic: bool = False
    notes: tuple[Note | str, ...] = ()
    """What belongs under the table: sessions, speakers left out, cohorts."""
    recipe: str = ""
    """The resolved recipe, as TOML."""
    versions: Mapping[str, str] = field(default_factory=dict)
    costs: Costs = field(default_factory=Costs)
    figure: Figure = field(default_factory=Figure)
    seed: int = 0
    skipped: tuple[Skipped, ...] = ()
    collar: float | None = None
    """Seconds, as in `Task`. None in a run on trials: a run's file names its task by that alone."""
    compare: tuple[Pair, ...] = ()
    """Those that the recipe declares. Some of their systems may not have run."""

    @property
    def task(self) -> Task:
        return TrialTask() if self.collar is None else ConversationTask(self.collar)

    @property
    def scored(self) -> list[Result]:
        return [result for result in self.results if isinstance(result, Result)]

    @property
    def diarized(self) -> list[ConversationResult]:
        return [result for result in self.results if isinstance(result, ConversationResult)]
