"""Systems that come already trained."""

from pathlib import Path
from typing import ClassVar


class ReadySystem:
    """A fitted system that needs no background speech. It is data, and implements nothing.

    Required: `name`, and `file`. Optional: `priority`.
    A recipe names it in `ready`. A new library takes the highest whose steps can run here.
    """

    kind: ClassVar[str] = "system"
    name: ClassVar[str]
    file: ClassVar[Path]
    """As `Recognizer.save` writes it. Any speakers in it are ignored."""
    priority: ClassVar[int] = 0
