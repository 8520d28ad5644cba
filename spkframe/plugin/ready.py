"""Systems that come already trained."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar


class ReadySystem:
    """A fitted system that needs no background speech. It is data, and implements nothing.

    Required: `name`, and `file`. Optional: `priority`.
    A recipe names it in `ready`. A new library takes the highest whose steps can run here.
    """

    kind: ClassVar[str] = "system"
    name: ClassVar[str]
    file: ClassVar[Path]
    """As `spkframe.recipe.save_system` writes it."""
    priority: ClassVar[int] = 0

    @classmethod
    def from_format_1(
        cls, bands: Mapping[str, dict[str, Any]], *, shipped: bool
    ) -> dict[str, Any] | None:
        """One described system for those that a library of format 1 kept for each band.

        Only the plugin that took over that format's steps answers.
        """
        return None
