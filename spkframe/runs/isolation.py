"""Keeps each trial to its own model, where tests also enrol other models.

In a list of pairs, such as VoxCeleb's, a test is often another trial's enrolment. A step that looks
at the other enrolled models would then see the test's own audio, under its speaker's label.
"""

from dataclasses import replace

from spkframe._utils.errors import SpkframeError
from spkframe.data.scores import Cohort
from spkframe.plugin.system import Fusion, System, pipelines
from spkframe.recipe import Condition

REASON = "tests also enrol other models in this list, so the other models would give them away"


def isolate(condition: Condition) -> tuple[Condition, list[str]]:
    """Without the normalizers that use other models, nor the systems that cannot do without."""
    entries, notes = [], []
    for entry in condition.entries:
        if step := _inseparable(entry.system):
            notes.append(f"{entry.family} did not run, as it uses '{step}': {REASON}.")
            continue
        dropped: list[str] = []
        entries.append(replace(entry, system=_without_enrolled_cohorts(entry.system, dropped)))
        notes += [
            f"'{name}' over the enrolled speakers was left out: {REASON}." for name in dropped
        ]
    if not entries:
        raise SpkframeError(f"{notes[0]} Choose a system that scores each model alone.")
    return replace(condition, entries=tuple(entries)), notes


def _inseparable(system: System) -> str | None:
    for pipeline in pipelines(system):
        if pipeline.model.is_joint():
            return pipeline.model.name
        for step in pipeline.blocks:
            if step.among_models:
                return step.name
    return None


def _without_enrolled_cohorts(system: System, dropped: list[str]) -> System:
    if isinstance(system, Fusion):
        parts = tuple(_without_enrolled_cohorts(part, dropped) for part in system.parts)
        system = replace(system, parts=parts)
    enrolled = {Cohort.ENROLLED_MODELS, Cohort.ENROLLED_AUDIO}
    dropped += [step.name for step in system.normalizers if step.cohorts() & enrolled]
    kept = tuple(step for step in system.normalizers if not step.cohorts() & enrolled)
    return replace(system, normalizers=kept)
