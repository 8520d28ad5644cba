"""The system of a library or `Recognizer`: ready-made, or from a recipe and then fitted.

Also whether the options that choose a system agree with a library that already has one.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.hashing import arrays_digest, digest, rng_for
from spkframe.audio import AudioArray
from spkframe.corpora import load_corpus
from spkframe.corpora.bandwidth import usual_bandwidth
from spkframe.data.corpus import Corpus, Utterance
from spkframe.data.options import option_types
from spkframe.data.recording import Recording
from spkframe.engine.execution.store import MemoryStore
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.channels import widest_band, within_bandwidth, without_channel_limit
from spkframe.engine.pipeline.diarization.diarizer import oracle_outside_recipe
from spkframe.engine.pipeline.driver import Driver
from spkframe.engine.pipeline.enrolled import EnrolledSystem
from spkframe.engine.pipeline.fitting import Fitter
from spkframe.engine.pipeline.speech import ShardedSplit
from spkframe.library.contents import Contents
from spkframe.plugin.recipe_keys import TOP_KEYS, TOP_TABLES
from spkframe.plugin.registry import registry
from spkframe.plugin.steps import FrontStep
from spkframe.plugin.system import OUTER_STEPS, System, learns_from, with_original_calibration
from spkframe.recipe import load_recipe
from spkframe.recipe.builder import Builder, convert
from spkframe.recipe.layers import Setting
from spkframe.recipe.stored import (
    default_system,
    describe,
    ready_system,
    ready_systems,
)
from spkframe.runs.given import given_split
from spkframe.runs.runfolder import RUN_FILE
from spkframe.runs.systems import TEST_SECONDS, distance_from_usual_test, read_system, recipe_of

RecipeLike: TypeAlias = str | Path | Mapping[str, Any]

SYNTHETIC = " (learned from synthetic voices)"
RUN_SETTINGS = {*TOP_KEYS, *TOP_TABLES, "protocol"} - {"seed", "only"}


@dataclass(frozen=True, eq=False)
class Choice:
    """A system that may have yet to learn."""

    name: str
    system: System
    seed: int = 0
    from_run: EnrolledSystem | None = None
    """The system as a run fitted it, with its cohorts."""


def choose(
    recipe: RecipeLike | None, only: str | None, settings: Mapping[str, Any] | None
) -> Choice:
    if (
        not only
        and need_no_recipe(settings or {})
        and (recipe is None or recipe in ready_systems())
    ):
        ready = (
            Choice(str(recipe), ready_system(str(recipe))) if recipe else Choice(*default_system())
        )
        return replace(ready, system=with_settings(ready.system, settings or {}))
    if recipe is None:
        raise SpkframeError("--only and --set belong to a recipe. Add --recipe.")
    if isinstance(recipe, str | Path) and (Path(recipe).expanduser() / RUN_FILE).is_file():
        return _of_run(Path(recipe).expanduser(), only, settings or {})
    loaded = load_recipe(recipe, settings, [only] if only else [])
    entries = min(loaded.conditions, key=distance_from_usual_test).entries
    entries = tuple(each for each in entries if not each.instead_of) or entries
    if len(entries) > 1:
        names = ", ".join(each.name for each in entries[:20])
        raise SpkframeError(
            f"{loaded.path}: one system is needed, and this gives {len(entries)}. "
            f"Choose one with --only: {names}."
        )
    if entries[0].given_count:
        raise SpkframeError(
            f"{loaded.path}: '{entries[0].name}' is given the true count, which only a run has. "
            "Choose another system, and give --speakers."
        )
    choice = Choice(f"{loaded.path.stem}: {entries[0].name}", entries[0].system, loaded.seed)
    _check_takes_effect(settings or {}, choice)
    return choice


def _of_run(folder: Path, only: str | None, settings: Mapping[str, Any]) -> Choice:
    if not need_no_recipe(settings):
        raise SpkframeError(
            f"{folder}: a run's system is used as it was measured. Leave out --set, or give the "
            "run's recipe.toml as --recipe."
        )
    choice = choose(recipe_of(folder), only, None)
    entry = choice.name.partition(": ")[2]
    name = f"{folder.resolve().name}: {entry}"
    if not learns_from(choice.system):
        return Choice(name, with_settings(choice.system, settings), choice.seed)
    kept, synthetic = read_system(folder, entry)
    kept = replace(kept, system=with_settings(kept.system, settings))
    name += SYNTHETIC * synthetic
    return Choice(name, without_channel_limit(kept.system), kept.seed, kept)


def diarizing_kind(key: str) -> str | None:
    """The key in `OUTER_STEPS`, if the setting names such a step or is an option of one."""
    name, entries = key.removeprefix("defaults.").partition(".")[0], registry().entries
    kind = entries[name].cls.kind if name in entries else name
    return kind if kind in OUTER_STEPS else None


def need_no_recipe(settings: Mapping[str, Any]) -> bool:
    return all(diarizing_kind(key) or _needs_no_refit(key) for key in settings)


def _needs_no_refit(key: str) -> bool:
    """Whether the setting is of an option that leaves what a frontend has learned as it is."""
    name, _, option = key.partition(".")
    cls = registry().subclasses(FrontStep).get(name)
    options = cls.options() if cls else []
    return any(each.name == option and not each.metadata.get("refit", True) for each in options)


def with_settings(system: System, settings: Mapping[str, Any]) -> System:
    """A fitted system, changed by settings that need no recipe."""
    for key in filter(_needs_no_refit, settings):
        name, _, option = key.partition(".")
        if name not in (step.name for step in system.steps):
            raise SpkframeError(f"--set {key}: the system has no step '{name}'. Leave it out.")
        setting, cls = Setting(settings[key], f"--set {key}", Path()), registry().entries[name].cls
        changed = {option: convert(setting, option_types(cls)[option], Builder({}).step)}
        system = system.with_steps(
            replace(step, **changed) if step.name == name else step for step in system.steps
        )
    rest = {key: value for key, value in settings.items() if not _needs_no_refit(key)}
    return _with_diarizing_steps(system, rest)


def _with_diarizing_steps(system: System, settings: Mapping[str, Any]) -> System:
    """With the outer steps that `settings` name. Setting an option chooses its step."""
    if not settings:
        return system
    chosen: dict[str, Any] = {}
    for key, value in settings.items():
        name, kind = key.removeprefix("defaults.").partition(".")[0], diarizing_kind(key)
        if kind is None:
            raise SpkframeError(f"--set {key}: this belongs to a recipe. Add --recipe.")
        if chosen.setdefault(kind, step := value if name == kind else name) != step:
            raise SpkframeError(
                f"--set {key}: the {kind} cannot be both '{chosen[kind]}' and '{step}'. Choose one."
            )
    # A recipe checks the settings. Its system only carries the steps, and needs no download.
    recipe = load_recipe(
        {"systems": {"ready_made": {"ready": ready_systems()[-1], **chosen}}}, settings
    )
    built = recipe.conditions[0].entries[0].system
    if built.segmenter and built.segmenter.oracle:
        raise oracle_outside_recipe(built.segmenter)
    return replace(system, **{kind: getattr(built, kind) for kind in chosen})


def _check_takes_effect(settings: Mapping[str, Any], choice: Choice) -> None:
    """A recipe also accepts settings of its run, and of its other systems' steps."""
    described = str(describe(choice.system))  # It names the steps inside other steps too.
    for key in settings:
        name, _, option = key.removeprefix("defaults.").partition(".")
        if name in RUN_SETTINGS:
            raise SpkframeError(f"--set {key}: this matters only in a run. Leave it out.")
        is_step = name in registry().entries
        if is_step and option not in ("", "enabled") and repr(name) not in described:
            raise SpkframeError(
                f"--set {key}: the system '{choice.name}' has no step '{name}'. Leave it out."
            )


def fitted(
    choice: Choice,
    corpus: str | Path | Corpus | None,
    speakers: int,
    workers: Workers,
    enrolling: Iterable[Recording] = (),
) -> Contents:
    """With nobody enrolled yet. `speakers` is how many will be, which tuning imitates.

    As in a run, the system leaves out the channels that the recordings it is `enrolling` lack.
    """
    name, system = choice.name, choice.system
    if kept := choice.from_run:
        if corpus is not None:
            raise SpkframeError(f"The system '{name}' was fitted by its run. Leave out --corpus.")
        return Contents(name, widest_band(kept.system), enrolled=kept)
    if not any(step.state for step in system.steps):  # A fitted system keeps its channels.
        system = within_bandwidth(system, usual_bandwidth(enrolling), [])
    if not (sources := learns_from(system)):
        empty = EnrolledSystem.empty(system, choice.seed)
        return Contents(name, widest_band(system), enrolled=empty)
    if corpus is None:
        raise SpkframeError(
            f"The system '{name}' learns from other speakers than those enrolled. "
            "Give their recordings with --corpus."
        )
    loaded = corpus if isinstance(corpus, Corpus) else load_corpus(corpus)
    name += SYNTHETIC * loaded.synthetic
    split = _background_split(loaded, speakers, choice.seed, tuning="tuning" in sources)
    # The background may hold enrolled voices too, so nothing reaches the shared cache.
    driver = Driver(MemoryStore(), workers, choice.seed)
    system = Fitter(driver, split).fit(system)
    enrolled = EnrolledSystem.with_background(system, driver, split)
    return Contents(name, widest_band(system), enrolled=enrolled)


def _background_split(corpus: Corpus, speakers: int, seed: int, *, tuning: bool) -> ShardedSplit:
    """Of a given split, the background and tuning speech. Any other corpus is all background."""
    others = [
        replace(each, role=each.role or "background")
        for each in corpus.utterances
        if each.role not in ("enroll", "test")
    ]
    # These stand for the speakers to come, of whom only the number and a test's length are used.
    blank = AudioArray(np.zeros(round(TEST_SECONDS * 8000)), 8000)
    own = [Utterance(f"\0{n}", f"\0{n}", blank, role="enroll") for n in range(max(1, speakers))]
    whole = Corpus(corpus.name, (*own, replace(own[0], role="test"), *others))
    return ShardedSplit(given_split(whole, rng_for(seed, "protocol"), tuning=tuning))


def corpus_digest(corpus: Corpus) -> str:
    """Of its list of utterances, so no audio is read, and the corpus may move."""
    return digest([(each.name, each.speaker, each.role) for each in corpus.utterances])


def same_system(
    choice: Choice, contents: Contents, settings: Mapping[str, Any], *, bundled: bool
) -> bool:
    """`settings` are those of `--set`, and `bundled` is whether the recipe comes with spkframe."""
    if "seed" in settings and choice.seed != contents.enrolled.seed:
        return False
    system = with_original_calibration(contents.system) if contents.population else contents.system
    chosen, held = describe(choice.system), describe(without_channel_limit(system))
    if contents.corpus is None:  # The release that made it had no choice of voice.
        chosen["voices"] = held["voices"]
    if choice.from_run and _learned(choice.system) != _learned(system):
        return False
    if chosen == held:
        return True
    if contents.corpus is not None or contents.name.split(" (learned ")[0] != choice.name:
        return False
    # An earlier release made it, with steps around the recipe's and with other defaults. So only
    # what the user chose can differ.
    named = {key.rpartition(".")[2] for key in settings}
    return (bundled and not settings) or not any(
        option in named or not _is_default(step, option, value)
        for step, option, value in set(_options(chosen)) - set(_options(held))
    )


def _learned(system: System) -> list[str]:
    return [arrays_digest(step.state) for step in system.steps if step.state]


def _options(described: object) -> Iterator[tuple[str, str, str]]:
    """(step, option, value as JSON) at any depth. A step's name counts as its option `step`."""
    if isinstance(described, dict):
        for option, value in described.items():
            if inner := list(_options(value)):
                yield from inner
            elif "step" in described:
                yield described["step"], option, json.dumps(value)
    elif isinstance(described, list):
        for each in described:
            yield from _options(each)


def _is_default(step: str, option: str, value: str) -> bool:
    options = registry().entries[step].cls.options()
    return any(o.name == option and json.dumps(o.default, default=str) == value for o in options)
