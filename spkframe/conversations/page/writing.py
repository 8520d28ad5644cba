"""A page as one file. The saved page and the one that `review` serves share their script."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from spkframe.conversations.page.audio import as_webm, audible, silenced
from spkframe.conversations.page.view import view
from spkframe.conversations.timeline import Timeline
from spkframe.conversations.transcripts.lines import Line

SHARED_SCRIPT = ("page/text.js", "page/timeline.js", "page/page.js")


def saved_page(timeline: Timeline, lines: Sequence[Line] | None) -> str:
    """It holds its audio, and is for listening, searching and sharing."""
    shown = view(timeline, lines)
    audio = base64.b64encode(as_webm(audible(timeline.recording, silenced(timeline)))).decode()
    return rendered("page/saved", title=shown["title"], view=shown, audio=audio)


def rendered(name: str, **values: Any) -> str:
    """The page with the template `name`.jinja, and with `name`.js after the shared script."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    folder = files("spkframe.conversations")
    parts = [folder.joinpath(part).read_text("utf-8") for part in (*SHARED_SCRIPT, f"{name}.js")]
    script = "\n".join(parts)
    # The page runs no script but the one with this digest, whatever a name or a word holds.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    loader = PackageLoader("spkframe.conversations", "")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    template = environment.get_template(f"{name}.jinja")
    return template.render(script=script, script_digest=digest, **values)
