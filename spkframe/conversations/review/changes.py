"""The review page's edits, which are the same as those of the command line."""

from dataclasses import dataclass
from typing import Literal

from spkframe._utils.errors import SpkframeError
from spkframe._utils.notes import Note
from spkframe._utils.text import counted
from spkframe.conversations.archive import removal
from spkframe.conversations.archive.contents import ArchiveContents
from spkframe.conversations.archive.history import DISTINCT
from spkframe.conversations.editing import edits
from spkframe.conversations.editing.words import with_words_given
from spkframe.conversations.review.transcripts import transcript_in
from spkframe.conversations.review.views import Reviewed
from spkframe.data.intervals import Interval


@dataclass(frozen=True)
class Change:
    """As the page sends it. Each kind uses only some of the fields."""

    kind: Literal["rename", "give", "dismiss", "remove", "undo"]
    version: str
    """Of the turns that the page showed."""
    old: str = ""
    new: str = ""
    merge: bool = False
    recording: str = ""
    start: float = 0.0
    end: float = 0.0
    words: tuple[Interval, Interval] | None = None
    """The times of the first and the last, if words are given and not just their time."""
    name: str = ""
    first: str = ""
    second: str = ""


def apply(reviewed: Reviewed, change: Change) -> str:
    """Gives what to tell the user, once the change is in the file."""
    if change.kind == "undo":
        return f"Saved. Took back this edit: {_sentences(reviewed.store.undo(change.version))}"
    if change.kind == "remove":
        if reviewed.archive is None:
            raise SpkframeError("Only an archive can withhold what someone said.")
        store = reviewed.archive.store
        with store.locked_at(change.version) as archived:
            removal.remove(archived, removal.removable(archived, [change.name]))
            store.write(archived)
        return f"Saved. Removed '{change.name}'. {removal.EARLIER_OUTPUTS}"
    with reviewed.store.editing(change.version) as contents:
        if change.kind == "rename":
            notes = edits.rename(contents, [(change.old, change.new)], merge=change.merge)
        elif change.kind == "give":
            notes = _give(reviewed, contents, change)
        else:
            notes = _dismiss(contents, change)
    is_saved = any(note.kind not in ("withheld", "inseparable") for note in notes)
    return f"{'Saved.' if is_saved else 'Nothing changed.'} {_sentences(notes)}".strip()


def _give(reviewed: Reviewed, contents: edits.Contents, change: Change) -> list[Note]:
    key = change.recording
    diarization = reviewed.diarization(contents, key)
    if change.words is None:
        return edits.assign(contents, key, change.start, change.end, change.name)
    file = reviewed.transcripts(contents).get(key)
    if file is None:
        raise edits.Outdated
    turns, wrong = with_words_given(
        transcript_in(file).lines,
        diarization,
        *change.words,
        edits.recipient(contents, change.name),
    )
    notes = edits.set_turns(contents, key, turns)
    if wrong:
        wording = "The transcript times {count} together with others, which have the same speaker."
        notes.append(Note("inseparable", wording, count=counted(wrong, "word")))
    return notes


def _dismiss(contents: edits.Contents, change: Change) -> list[Note]:
    if not isinstance(contents, ArchiveContents):
        raise SpkframeError("Only an archive compares voices.")
    names = [edits.people_called(contents, name)[0] for name in (change.first, change.second)]
    contents.roster.mark_distinct(*names)
    return [Note("distinct", DISTINCT, names=names)]


def _sentences(notes: list[Note]) -> str:
    return " ".join(map(str, notes))
