"""The options with which a `Library` asks for a system, which an existing file must agree with."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from spkframe._utils.errors import SpkframeError
from spkframe._utils.hashing import arrays_digest
from spkframe._utils.notes import Note
from spkframe.corpora import load_corpus
from spkframe.data.corpus import Corpus
from spkframe.data.recording import Recording
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.channels import without_channel_limit
from spkframe.library.systems.choosing import Choice, RecipeLike, choose, corpus_digest, fitted
from spkframe.library.systems.settings import need_no_recipe, with_settings
from spkframe.plugin.people import LiveRule
from spkframe.plugin.registry import registry
from spkframe.plugin.system import System, learns_from, with_original_calibration
from spkframe.recipe.stored import describe, ready_systems
from spkframe.voices.system import VoiceSystem

REBUILD = "enrol into a new library, or add --rebuild and give the folders of its recordings."


class SystemRequest:
    def __init__(
        self,
        recipe: RecipeLike | None,
        only: str | None,
        settings: Mapping[str, Any],
        corpus: str | Path | Corpus | None,
    ) -> None:
        if recipe is None and (only or corpus or not need_no_recipe(settings)):
            raise SpkframeError("--only, --set and --corpus belong to a recipe. Add --recipe.")
        self._settings = dict(settings)
        self._choice = None if recipe is None else choose(recipe, only, settings)
        self._is_bundled = isinstance(recipe, str) and not Path(recipe).is_file()
        learns = self._choice is not None and (
            learns_from(self._choice.system) or self._choice.from_run
        )
        self._given_corpus = corpus if learns else None

    @property
    def live_rule(self) -> LiveRule | None:
        """The one that a new library would name."""
        if self._choice is None and not self._settings:
            return None
        return (self._choice or choose(None, None, self._settings)).system.live_rule

    def new_system(
        self,
        speakers: int,
        workers: Workers,
        enrolling: Iterable[Recording],
        replacing: str | None = None,
    ) -> VoiceSystem:
        """Without a recipe it is the best ready-made one that can run.

        One that is `replacing` the system of this name is no weaker, and is never the weakest.
        """
        ranked = ready_systems()
        best = ranked[0]
        if replacing in ranked[:-1]:
            ranked = ranked[: ranked.index(replacing) + 1]
        elif replacing is not None:
            ranked = ranked[:-1]
        choice = self._choice or choose(None, None, self._settings, ranked)
        system = fitted(choice, self._corpus, speakers, workers, enrolling)
        is_weaker = self._choice is None and choice.name != best
        about = replace(
            system.about,
            preferred_system=best if is_weaker else "",
            corpus="" if self._corpus is None else corpus_digest(self._corpus),
        )
        return replace(system, about=about)

    def check_agrees(self, held: VoiceSystem, library: object) -> list[Note]:
        """Refuses options that ask for another system. Gives a note if that is uncertain."""
        about = held.about
        if self._choice is None:
            if with_settings(held.definition, self._settings) != held.definition:
                cause = (
                    "it has other steps than --set asks for, such as another segmenter or "
                    "clusterer, or another two-channel rule"
                )
                raise SpkframeError(f"{cause}. Leave out --set, {REBUILD}", library)
            return []
        corpus = self._corpus
        is_same = self._is_same_system(self._choice, held)
        if not is_same and not held.is_release_of(self._choice.name, self._choice.system):
            differs = f"uses other settings ({about.name})"
        elif not is_same or about.corpus is None:
            wording = "{library} keeps the system ({name}) as it was when it was made."
            return [Note("kept_system", wording, library=library, name=about.name)]
        elif corpus is not None and about.corpus != corpus_digest(corpus):
            differs = "learned from another corpus"
        else:
            return []
        raise SpkframeError(f"it {differs}. Leave out --recipe and its options, {REBUILD}", library)

    @cached_property
    def _corpus(self) -> Corpus | None:
        given = self._given_corpus
        return load_corpus(given) if isinstance(given, str | Path) else given

    def _is_same_system(self, choice: Choice, held: VoiceSystem) -> bool:
        steps = (
            with_original_calibration(held.definition) if held.about.population else held.definition
        )
        if "seed" in self._settings and choice.seed != held.seed:
            return False
        if choice.from_run and _learned(choice.system) != _learned(steps):
            return False
        asked, stored = describe(choice.system), describe(without_channel_limit(steps))
        if held.about.corpus is None:
            return self._may_be_same(
                asked, stored, held.about.name.split(" (learned ")[0] == choice.name
            )
        return asked == stored

    def _may_be_same(self, asked: dict[str, Any], stored: dict[str, Any], same_name: bool) -> bool:
        """For a library that does not say how its system was chosen.

        That may have had other defaults, and steps around the recipe's. So only what the user has
        chosen now can count as a difference.
        """
        if asked | {"voices": stored["voices"]} == stored:
            return True
        if not same_name:
            return False
        if self._is_bundled and not self._settings:
            return True
        named = {key.rpartition(".")[2] for key in self._settings}
        return all(
            option not in named and _is_default(step, option, value)
            for step, option, value in set(_options(asked)) - set(_options(stored))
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
        for member in described:
            yield from _options(member)


def _is_default(step: str, option: str, value: str) -> bool:
    defaults = {field.name: field.default for field in registry().entries[step].cls.options()}
    return option in defaults and json.dumps(defaults[option], default=str) == value
