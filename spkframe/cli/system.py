"""`--recipe` and its options: the system that they choose, and when they would have no effect."""

from dataclasses import dataclass
from typing import Any

import spkframe
from spkframe._utils.errors import SpkframeError


@dataclass(frozen=True)
class SystemOptions:
    recipe: str | None
    only: str | None
    settings: dict[str, Any]
    corpus: str | None

    @property
    def any_given(self) -> bool:
        return bool(self.recipe or self.only or self.settings or self.corpus)

    def recognizer(
        self, trust: bool, jobs: int | None, *, has_saved_file: bool = False
    ) -> "spkframe.Recognizer":
        """`has_saved_file` says that the command also opens a library or an archive."""
        from spkframe.library.recognizer import saved_file

        if not saved_file(self.recipe):
            if trust and not has_saved_file:
                raise SpkframeError(
                    "--trust is for a library or a saved recognizer, and none was given. "
                    "Leave it out."
                )
            self.refuse_unused_corpus()
        return spkframe.Recognizer(**vars(self), trust=trust, jobs=jobs)

    def refuse_unused_corpus(self) -> None:
        """Only commands refuse it: a Python program may hand one corpus to many systems in turn."""
        from spkframe.library.systems.choosing import choose
        from spkframe.plugin.system import learns_from

        if self.corpus is None:
            return
        choice = choose(self.recipe, self.only, self.settings)
        if not (learns_from(choice.system) or choice.from_run):
            raise SpkframeError(
                f"The system '{choice.name}' learns nothing from other speakers, so --corpus would "
                "have no effect. Leave it out, or choose another system with --recipe."
            )

    def refuse_unused_steps(self, cause: str, *kinds: str) -> None:
        """Refuses settings of these kinds of step outside the pipeline, or else of every kind."""
        from spkframe.library.systems.settings import outer_kind

        for key in self.settings:
            kind = outer_kind(key)
            if kind and (kind in kinds or not kinds):
                raise SpkframeError(
                    f"--set {key}: {cause}, so this would have no effect. Leave it out."
                )
