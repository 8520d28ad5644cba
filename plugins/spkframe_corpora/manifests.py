"""Manifests: a table or JSON file with a row for each utterance."""

from abc import abstractmethod
from pathlib import Path
from typing import NoReturn

from spkframe.audio import is_audio
from spkframe.lists import Turn, find_table, is_trial_list, read_objects
from spkframe.plugin import Corpus, CorpusFormat, SpkframeError
from spkframe_corpora import turn_lists
from spkframe_corpora.files import corpus_name, locate
from spkframe_corpora.rows import (
    NEEDED,
    TITLES,
    Row,
    Rows,
    complete_rows,
    is_json,
    json_rows,
    table_rows,
)
from spkframe_corpora.utterances import utterances_of, with_local_speakers
from spkframe_corpora.vector_files import read_npy, unequal_lengths


class ManifestFormat(CorpusFormat):
    """A file that lists utterances. A format says how to tell it, and turns it into rows."""

    priority = 55

    @abstractmethod
    def matches(self, path: Path) -> bool:
        """Whether the file's beginning is in this format."""

    @abstractmethod
    def rows(self, path: Path, problems: list[str]) -> Rows: ...

    def listing(self, location: Path) -> Path:
        """The file that a location stands for."""
        return location

    def files(self, path: Path, rows: list[Row], problems: list[str]) -> list[Path]:
        """Where each row's audio is. A format may complete its rows once that is known."""
        return locate(path, [row["path"] for row in rows], problems)

    def recognises(self, location: str) -> bool:
        path = self.listing(Path(location))
        return path.is_file() and not is_audio(path) and self.matches(path)

    def load(self, location: str) -> Corpus:
        path = self.listing(Path(location))
        problems: list[str] = []
        numbered_rows = complete_rows(path, self.rows(path, problems), problems)
        files = self.files(path, [row for _, row in numbered_rows], problems)
        sources = [read_npy(file) if file.suffix == ".npy" else file for file in files]
        utterances = utterances_of(path, numbered_rows, sources, problems)
        problems += unequal_lengths(utterances)
        return Corpus(corpus_name(location), tuple(utterances), problems=tuple(problems))


class Manifest(ManifestFormat):
    """A CSV, TSV or JSON file with the columns `path` and `speaker`.

    It may also have `session`, `sex`, `role`, `start`, `end` or `duration`, `channel`, `handset`
    and `group`. Reports can be broken down by these, and by any other column.
    """

    name = "manifest"
    priority = 50

    def matches(self, path: Path) -> bool:
        if is_json(path) or find_table(path, TITLES, NEEDED):
            return True
        # A manifest that lacks a needed title is taken too, so that the message says which. Its
        # starts of 0 and 1 could pass for a trial list's answers.
        if path.suffix.lower() not in (".csv", ".tsv"):
            return False
        return bool(find_table(path, TITLES, ("path", "start"))) or not is_trial_list(path)

    def rows(self, path: Path, problems: list[str]) -> Rows:
        if turn_lists.is_beside_its_audio(path):
            return with_local_speakers(turn_lists.read_rows(path, problems))
        if is_json(path):
            _, first_entry = next(read_objects(path), ("", {}))
            titles = tuple(first_entry)
            rows = json_rows(path, TITLES)
        else:
            table = find_table(path, TITLES, NEEDED) or _refuse_header(path)
            titles = table.titles
            rows = table_rows(table, problems)
        if turn_lists.is_diarize_header(titles):
            return with_local_speakers(turn_lists.with_first_side(list(rows)))
        return rows

    def read_turns(self, path: Path) -> dict[Path, list[Turn]]:
        return turn_lists.read_turns(path)


def _refuse_header(path: Path) -> NoReturn:
    for has, lacks in (("path", "speaker"), ("speaker", "path")):
        if table := find_table(path, TITLES, [has]):
            raise SpkframeError(
                f"{path}: none of its columns ({', '.join(table.titles)[:200]}) is the {lacks}. "
                f"Title that column '{lacks}'."
            )
    raise SpkframeError(
        "no header row. Name the columns, with at least 'path' and 'speaker'.", path
    )
