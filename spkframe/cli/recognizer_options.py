"""The system that `--recipe` and its companions choose, for commands that need no library."""

from typing import TYPE_CHECKING

from spkframe._utils.errors import SpkframeError
from spkframe.cli.shared import parse_settings

if TYPE_CHECKING:
    from spkframe.library import Recognizer


def chosen_recognizer(
    recipe: str | None,
    only: str | None,
    settings: list[str] | None,
    corpus: str | None,
    trust: bool,
    jobs: int | None,
    *,
    with_library: bool = False,
) -> "Recognizer":
    from spkframe.library.recognizer import Recognizer, saved_file

    if trust and not with_library and not saved_file(recipe):
        raise SpkframeError(
            "--trust is for a library or a saved recognizer, and none was given. Leave it out."
        )
    if not saved_file(recipe):
        refuse_unused_corpus(recipe, only, settings, corpus)
    return Recognizer(
        recipe, only=only, settings=parse_settings(settings), corpus=corpus, trust=trust, jobs=jobs
    )


def refuse_unused_corpus(
    recipe: str | None, only: str | None, settings: list[str] | None, corpus: str | None
) -> None:
    """Only commands refuse it: a Python program may hand one corpus to many systems in turn."""
    from spkframe.library.choosing import choose
    from spkframe.plugin.system import learns_from

    if corpus is None:
        return
    choice = choose(recipe, only, parse_settings(settings))
    if not learns_from(choice.system):
        raise SpkframeError(
            f"The system '{choice.name}' learns nothing from other speakers, so --corpus would "
            "have no effect. Leave it out, or choose another system with --recipe."
        )
