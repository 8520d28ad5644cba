"""Runs a checked recipe on a corpus. Each task has a subclass of `Run`."""

import platform
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import metadata
from typing import ClassVar

from spkframe._utils.errors import SpkframeError, SystemFailed
from spkframe._utils.notes import Note
from spkframe.data.corpus import Corpus
from spkframe.data.results import ConversationResult, Experiment, Result, Skipped
from spkframe.data.trials import Costs
from spkframe.engine.execution.keys import package_key
from spkframe.engine.pipeline.driver import Driver, Row
from spkframe.recipe import Condition, Entry, Recipe
from spkframe.report.notes import attributed
from spkframe.report.rows import grouped
from spkframe.runs.systems import KeptSystems

REASONS_SHOWN = 5
LIBRARIES = ("spkframe", "numpy", "scipy", "soundfile", "soxr", "av", "h5py")


class Run(ABC):
    """One recipe on one corpus. Making one checks the corpus, before any system runs.

    A system that meets an error is skipped, and the others go on.
    """

    load_corpus: Callable[[str], Corpus]
    files: Callable[[str, str], list[str]]
    """What a run's folder will hold of one result, from its condition and its system."""
    step_facts: ClassVar[tuple[str, ...]] = ()
    """The facts that it adds to every row."""

    def __init__(self, recipe: Recipe, corpus: Corpus, driver: Driver) -> None:
        self.recipe, self.corpus, self.driver = recipe, corpus, driver
        self.conditions: Sequence[Condition] = recipe.conditions
        """Those that the corpus offers."""
        self.skipped: list[Skipped] = []
        self.corpus_notes: list[Note] = []
        self.system_notes: dict[str, list[Note | str]] = defaultdict(list)
        """By family, of the systems that ran."""

    @abstractmethod
    def results(self) -> Sequence[Result | ConversationResult]:
        """Runs each system under each condition, and adds its notes to `system_notes`."""

    def keep_systems(self, kept: KeptSystems) -> None:
        """Adds the systems that learned, where a library could use them."""
        return

    @contextmanager
    def skipping(self, condition: Condition, entry: Entry) -> Iterator[None]:
        """An error ends the block, and is kept as the reason why the system did not run."""
        try:
            yield
        except SpkframeError as error:
            reason = error.cause if isinstance(error, SystemFailed) else str(error)
            self.skipped.append(Skipped(entry.name, condition.name, entry.family, reason))

    def experiment(self, kept: KeptSystems | None) -> Experiment:
        """Does all the work. The systems that learn are added to `kept`."""
        for condition in self.conditions:
            self.skipped += condition.unavailable
        results = self.results()
        if not results:
            raise self._nothing_ran()
        seconds = self.driver.clock.totals()
        timed = [
            replace(result, seconds=seconds[Row(result.condition, result.system)])
            for result in results
        ]
        if kept is not None:
            self.keep_systems(kept)
        recipe = self.recipe
        notes = [Note.of(recipe.note), *self.corpus_notes, *attributed(self.system_notes)]
        return Experiment(
            title=recipe.title,
            corpus=self.corpus.name,
            results=tuple(timed),
            synthetic=self.corpus.synthetic,
            notes=tuple(note for note in notes if str(note)),
            recipe=recipe.resolved,
            versions=_versions(recipe),
            costs=recipe.costs or Costs(),
            figure=recipe.figure,
            seed=recipe.seed,
            skipped=tuple(self.skipped),
            collar=recipe.task.collar,
            compare=recipe.compare,
        )

    def _nothing_ran(self) -> SpkframeError:
        by_reason = grouped(self.skipped, lambda skipped: skipped.reason)
        examples = [group[0] for group in by_reason.values()][:REASONS_SHOWN]
        lines = [f"{first.system} ({first.condition}): {first.reason}" for first in examples]
        return SpkframeError("\n  ".join([f"No system can run on {self.corpus.name}.", *lines]))


def _versions(recipe: Recipe) -> dict[str, str]:
    packages = {"spkframe"}
    for entry in recipe.entries:
        steps = (*entry.system.steps, *entry.system.outer_steps.values())
        packages |= {type(step).__module__.partition(".")[0] for step in steps}
    return (
        {"python": platform.python_version()}
        | {name: metadata.version(name) for name in LIBRARIES}
        | {f"{name} source": package_key(name)[:12] for name in sorted(packages)}
    )
