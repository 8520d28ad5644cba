"""Looking inside a fitted system: its channels, its steps' facts, and its analyses' charts."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TypeVar

import numpy as np

from spkframe._utils.hashing import digest
from spkframe._utils.hdf5 import Document
from spkframe.data.charts import Chart
from spkframe.engine.execution.keys import settings_of, step_key, system_key
from spkframe.engine.execution.shards import Shard
from spkframe.engine.pipeline.blocks import BlockScorer
from spkframe.engine.pipeline.channels import channels_at_each_step
from spkframe.engine.pipeline.driver import Driver
from spkframe.engine.pipeline.speech import ShardedSplit
from spkframe.plugin.experiments import Analysis, Inspection, ScoredTest
from spkframe.plugin.steps import Facts
from spkframe.plugin.system import Pipeline, System

T = TypeVar("T")


def step_facts(system: System) -> Facts:
    """What the system's own steps report, without the steps of the systems that it fuses."""
    if isinstance(system, Pipeline):
        steps = list(zip(system.steps, channels_at_each_step(system), strict=True))
    else:
        steps = [(step, None) for step in system.normalizers]
    return {
        name: value.item() if isinstance(value, np.generic) else value
        for step, channels in steps
        for name, value in step.facts(channels).items()
    }


def charts(
    driver: Driver, system: Pipeline, analysis: Analysis, split: ShardedSplit
) -> list[Chart]:
    def compute() -> Document:
        made = [chart.as_dict() for chart in analysis.charts(_Inspection(driver, system, split))]
        return Document({"charts": made, **settings_of(analysis)}, {})

    speech = split.key(with_background=False)
    key = digest(step_key(analysis), system_key(system), speech, driver.seed)
    stored = driver.store.get(key, compute).meta["charts"]
    return [Chart.from_dict(fields) for fields in stored]


class _Inspection(Inspection):
    def __init__(self, driver: Driver, system: Pipeline, split: ShardedSplit) -> None:
        self._driver, self._split = driver, split
        self.system, self.channels = system, channels_at_each_step(system)

    @cached_property
    def _scorer_and_speakers(self) -> tuple[BlockScorer, list[str]]:
        gallery = self._driver.enroll(self.system, self._split.enrolments)
        speakers = np.array(gallery.speakers, object)[gallery.enrolled].tolist()
        return gallery.scorer([self.system]), speakers

    def map(self, function: Callable[[ScoredTest], T]) -> Iterator[T]:
        driver, tests = self._driver, self._split.tests
        extractor = driver.view(self.system, tests).extractor(driver.store)
        scorer, speakers = self._scorer_and_speakers
        rows = {speaker: row for row, speaker in enumerate(speakers)}

        def inspect(shard: Shard) -> list[T]:
            answers = []
            for excerpt, test in zip(shard.excerpts, extractor(shard).frames, strict=True):
                if test is not None:
                    target = rows.get(excerpt.speaker)
                    pieces = scorer.stages(test)
                    answers += [function(ScoredTest(*stages, target)) for stages in pieces]
            return answers

        for answers in driver.workers.map(inspect, tests.shards, "Analysing"):
            yield from answers
