"""Puts several experiments in one table."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from spkframe.cutting import attributed
from spkframe.errors import SpkframeError
from spkframe.results import Experiment, Result

APART = (
    "These runs used other audio or cut it differently, so they are not compared with each other. "
    "For paired tests, give them one [protocol] and seed, or run them on a given split."
)


def merge(experiments: Sequence[Experiment], labels: Sequence[str]) -> Experiment:
    """`labels` tell apart systems of the same name. Results on other audio stay apart."""
    first = experiments[0]
    if len(experiments) == 1:
        return first
    if any(each.costs != first.costs for each in experiments):
        raise SpkframeError("These runs have different [costs], so minDCF cannot be compared.")
    if len(set(labels)) < len(labels):
        labels = [f"{label}#{number}" for number, label in enumerate(labels, 1)]
    labelled = list(zip(labels, experiments, strict=True))
    corpora = list(dict.fromkeys(each.corpus for each in experiments))
    families = Counter(name for each in experiments for name in {r.family for r in each.results})
    shared = _shared_condition(experiments)
    audio: dict[str, dict[str, str]] = defaultdict(dict)
    for label, each in labelled:
        for result in each.results:
            audio[shared or result.condition].setdefault(result.audio, label)

    def renamed(result: Result, label: str) -> Result:
        prefix = f"{label}:" if families[result.family] > 1 else ""
        condition = shared or result.condition
        if len(audio[condition]) > 1:
            condition = f"{condition}, on the audio of {audio[condition][result.audio]}"
        system, family = prefix + result.system, prefix + result.family
        return replace(result, system=system, family=family, condition=condition)

    apart = [APART] if any(len(each) > 1 for each in audio.values()) else []
    return replace(
        first,
        title=", ".join(labels),
        corpus=", ".join(corpora),
        results=tuple(renamed(r, label) for label, each in labelled for r in each.results),
        synthetic=any(each.synthetic for each in experiments),
        notes=tuple(attributed({label: list(each.notes) for label, each in labelled}) + apart),
        recipe="\n".join(f"# {label!r}\n{each.recipe}" for label, each in labelled),
    )


def _shared_condition(experiments: Sequence[Experiment]) -> str | None:
    """One name for all, if each has a single condition and they have the same audio."""
    names = [{result.condition for result in each.results} for each in experiments]
    named = sorted({name for each in names for name in each} - {"default"})
    audio = {r.audio for each in experiments for r in each.results}
    if len(audio) > 1 or len(named) > 1 or any(len(each) > 1 for each in names):
        return None
    return named[0] if named else "default"
