"""The system of a library or `Recognizer`: ready-made, from a run, or fitted from a recipe."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.hashing import digest, rng_for
from spkframe.audio import AudioArray
from spkframe.corpora import load_corpus
from spkframe.corpora.bandwidth import usual_bandwidth
from spkframe.data.corpus import Corpus, Utterance
from spkframe.data.recording import Recording
from spkframe.engine.execution.store import MemoryStore
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.channels import widest_band, within_bandwidth, without_channel_limit
from spkframe.engine.pipeline.driver import Driver
from spkframe.engine.pipeline.fitting import Fitter
from spkframe.engine.pipeline.speech import ShardedSplit
from spkframe.library.systems.settings import need_no_recipe, step_and_option, with_settings
from spkframe.plugin.recipe_keys import TOP_KEYS, TOP_TABLES
from spkframe.plugin.registry import registry
from spkframe.plugin.system import System, learns_from
from spkframe.recipe import load_recipe
from spkframe.recipe.stored import default_system, describe, ready_system, ready_systems
from spkframe.runs.given import given_split
from spkframe.runs.runfolder import RUN_FILE
from spkframe.runs.systems import distance_from_usual_test, read_system, recipe_of
from spkframe.voices.system import TEST_SECONDS, About, VoiceSystem

RecipeLike: TypeAlias = str | Path | Mapping[str, Any]

SYNTHETIC = " (learned from synthetic voices)"
RUN_SETTINGS = {*TOP_KEYS, *TOP_TABLES, "protocol"} - {"seed", "only"}


@dataclass(frozen=True, eq=False)
class Choice:
    """A system that may have yet to learn."""

    name: str
    system: System
    seed: int = 0
    from_run: VoiceSystem | None = None
    """The system as a run fitted it, with its cohorts."""


def choose(
    recipe: RecipeLike | None,
    only: str | None,
    settings: Mapping[str, Any],
    among: Sequence[str] = (),
) -> Choice:
    """Without a recipe it is a ready-made system: the first that can run, of those `among`."""
    is_ready_made = recipe is None or recipe in ready_systems()
    if is_ready_made and not only and need_no_recipe(settings):
        name, system = (str(recipe), ready_system(str(recipe))) if recipe else default_system(among)
        return Choice(name, with_settings(system, settings))
    if recipe is None:
        raise SpkframeError("--only and --set belong to a recipe. Add --recipe.")
    if isinstance(recipe, str | Path) and (Path(recipe).expanduser() / RUN_FILE).is_file():
        return _of_run(Path(recipe).expanduser(), only, settings)
    return _of_recipe(recipe, only, settings)


def _of_recipe(recipe: RecipeLike, only: str | None, settings: Mapping[str, Any]) -> Choice:
    loaded = load_recipe(recipe, settings, [only] if only else [])
    entries = min(loaded.conditions, key=distance_from_usual_test).entries
    entry, *others = [entry for entry in entries if not entry.instead_of] or entries
    if others:
        names = ", ".join(candidate.name for candidate in (entry, *others[:19]))
        raise SpkframeError(
            f"{loaded.path}: one system is needed, and this gives {len(others) + 1}. "
            f"Choose one with --only: {names}."
        )
    if entry.given_count:
        raise SpkframeError(
            f"{loaded.path}: '{entry.name}' is given the true count, which only a run has. "
            "Choose another system, and give --speakers."
        )
    choice = Choice(f"{loaded.path.stem}: {entry.name}", entry.system, loaded.seed)
    _check_takes_effect(settings, choice)
    return choice


def _of_run(folder: Path, only: str | None, settings: Mapping[str, Any]) -> Choice:
    if not need_no_recipe(settings):
        raise SpkframeError(
            f"{folder}: a run's system is used as it was measured. Leave out --set, or give the "
            "run's recipe.toml as --recipe."
        )
    choice = _of_recipe(recipe_of(folder), only, {})
    entry = choice.name.partition(": ")[2]
    name = f"{folder.resolve().name}: {entry}"
    if not learns_from(choice.system):
        return Choice(name, with_settings(choice.system, settings), choice.seed)
    kept, is_synthetic = read_system(folder, entry)
    kept = replace(kept, definition=with_settings(kept.definition, settings))
    if is_synthetic:
        name += SYNTHETIC
    return Choice(name, without_channel_limit(kept.definition), kept.seed, kept)


def _check_takes_effect(settings: Mapping[str, Any], choice: Choice) -> None:
    """A recipe also accepts settings of its run, and of its other systems' steps."""
    described = str(describe(choice.system))  # It names the steps inside other steps too.
    for key in settings:
        name, option = step_and_option(key)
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
) -> VoiceSystem:
    """`speakers` is how many will be enrolled, which tuning imitates.

    As in a run, the system leaves out the channels that the recordings it is `enrolling` lack.
    """
    name, steps = choice.name, choice.system
    if choice.from_run and corpus is not None:
        raise SpkframeError(f"The system '{name}' was fitted by its run. Leave out --corpus.")
    if not choice.from_run and not any(step.state for step in steps.steps):
        steps = within_bandwidth(steps, usual_bandwidth(enrolling), [])
    if choice.from_run:
        system = choice.from_run
    elif not learns_from(steps):
        system = VoiceSystem.of(steps, choice.seed)
    elif corpus is None:
        raise SpkframeError(
            f"The system '{name}' learns from other speakers than those enrolled. "
            "Give their recordings with --corpus."
        )
    else:
        loaded = corpus if isinstance(corpus, Corpus) else load_corpus(corpus)
        if loaded.synthetic:
            name += SYNTHETIC
        split = _background_split(
            loaded, speakers, choice.seed, tuning="tuning" in learns_from(steps)
        )
        # The background may hold enrolled voices too, so nothing reaches the shared cache.
        driver = Driver(MemoryStore(), workers, choice.seed)
        system = VoiceSystem.with_background(Fitter(driver, split).fit(steps), driver, split)
    return replace(system, about=About(name, widest_band(system.definition)))


def _background_split(corpus: Corpus, speakers: int, seed: int, *, tuning: bool) -> ShardedSplit:
    """Of a given split, the background and tuning speech. Any other corpus is all background."""
    others = [
        replace(utterance, role=utterance.role or "background")
        for utterance in corpus.utterances
        if utterance.role not in ("enroll", "test")
    ]
    # These stand for the speakers to come, of whom only the number and a test's length are used.
    blank = AudioArray(np.zeros(round(TEST_SECONDS * 8000)), 8000)
    to_come = [Utterance(f"\0{n}", f"\0{n}", blank, role="enroll") for n in range(max(1, speakers))]
    whole = Corpus(corpus.name, (*to_come, replace(to_come[0], role="test"), *others))
    return ShardedSplit(given_split(whole, rng_for(seed, "protocol"), tuning=tuning))


def corpus_digest(corpus: Corpus) -> str:
    """Of its list of utterances, so no audio is read, and the corpus may move."""
    return digest([(spoken.name, spoken.speaker, spoken.role) for spoken in corpus.utterances])
