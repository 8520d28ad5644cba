"""Whether the options that choose a system agree with the library that they are given for."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from spkframe._utils.hashing import digest
from spkframe.data.corpus import Corpus
from spkframe.library.choosing import Choice
from spkframe.library.contents import Contents
from spkframe.plugin.registry import registry
from spkframe.recipe.stored import describe


def corpus_digest(corpus: Corpus) -> str:
    """Of its list of utterances, so no audio is read, and the corpus may move."""
    return digest([(each.name, each.speaker, each.role) for each in corpus.utterances])


def same_system(
    choice: Choice, contents: Contents, settings: Mapping[str, Any], *, bundled: bool
) -> bool:
    """`settings` are those of `--set`, and `bundled` is whether the recipe comes with spkframe."""
    if "seed" in settings and choice.seed != contents.enrolled.seed:
        return False
    chosen, held = describe(choice.system), describe(contents.system)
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
