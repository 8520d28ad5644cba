"""Puts several experiments in one table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from spkframe.cutting import attributed
from spkframe.errors import SpkframeError
from spkframe.results import Experiment, Result


def merge(experiments: Sequence[Experiment], labels: Sequence[str]) -> Experiment:
    """`labels` tell apart systems of the same name. Conditions stay apart across corpora."""
    first = experiments[0]
    if len(experiments) == 1:
        return first
    if any(each.costs != first.costs for each in experiments):
        raise SpkframeError("These runs have different [costs], so minDCF cannot be compared.")
    if len(set(labels)) < len(labels):
        labels = [f"{label}#{number}" for number, label in enumerate(labels, 1)]
    corpora = list(dict.fromkeys(each.corpus for each in experiments))
    families = Counter(name for each in experiments for name in {r.family for r in each.results})
    shared = _shared_condition(experiments)

    def renamed(result: Result, label: str, corpus: str) -> Result:
        prefix = f"{label}:" if families[result.family] > 1 else ""
        condition = shared or result.condition
        return replace(
            result,
            system=prefix + result.system,
            family=prefix + result.family,
            condition=f"{corpus}: {condition}" if len(corpora) > 1 and not shared else condition,
        )

    labelled = list(zip(labels, experiments, strict=True))
    return replace(
        first,
        title=", ".join(labels),
        corpus=", ".join(corpora),
        results=tuple(
            renamed(r, label, each.corpus) for label, each in labelled for r in each.results
        ),
        synthetic=any(each.synthetic for each in experiments),
        notes=tuple(attributed({label: list(each.notes) for label, each in labelled})),
        recipe="\n".join(f"# {label!r}\n{each.recipe}" for label, each in labelled),
    )


def _shared_condition(experiments: Sequence[Experiment]) -> str | None:
    """One name for all, if each has a single condition and they have the same trials."""
    names = [{result.condition for result in each.results} for each in experiments]
    named = sorted({name for each in names for name in each} - {"default"})
    trials = {(r.trials.models, r.trials.tests) for each in experiments for r in each.results}
    if len(trials) > 1 or len(named) > 1 or any(len(each) > 1 for each in names):
        return None
    return named[0] if named else "default"
