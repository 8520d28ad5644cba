"""Reads a trial list or a score file, in one of several named formats, into arrays."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spkframe._utils.errors import SpkframeError
from spkframe.data.arrays import Bools, Floats, Ints
from spkframe.lists.table import (
    MAX_TITLE_LINES,
    SEPARATORS,
    by_title,
    cells_of,
    column_key,
    line_blocks,
    parse_number,
    plain_name,
    split_rows,
    tables_in,
)

Formats = Mapping[str, str]
"""Each format's columns, and its name. `_` is a column that is not read, and `...` means that more
may follow. A header must have all the columns of the first format."""

SAMPLE_LINES = 200
"""So many lines decide the format."""
LABELS = {
    **dict.fromkeys(("target", "tgt", "1", "1.0", "true", "yes", "same", "genuine"), True),
    **dict.fromkeys(("nontarget", "non-target", "non_target", "imp", "impostor"), False),
    **dict.fromkeys(("imposter", "0", "0.0", "-1", "false", "no", "different"), False),
}
TITLES = by_title(
    model="model modelid enrol enroll enrolid enrollid enrolment enrollment speaker speakerid "
    "utt1 file1 path1",
    test="test testid segment segmentid probe utterance utt2 file2 path2",
    side="side channel",
    label="label target istarget targettype trialtype key truth",
    score="score scores llr similarity",
)
IS_VALID: dict[str, Callable[[str], bool]] = {
    "model": bool,
    "test": bool,
    "sex": lambda cell: cell.lower() in ("m", "f"),
    "side": lambda cell: cell.lower() in ("a", "b"),
    "label": lambda cell: cell.lower() in LABELS,
    "score": lambda cell: parse_number(cell, ",") is not None,
    "_": lambda cell: True,
}


@dataclass(frozen=True, eq=False)
class Pairs:
    """The rows of a list, each of which pairs a model with a test."""

    path: Path
    columns: tuple[str, ...]
    models: tuple[str, ...]
    tests: tuple[str, ...]
    model: Ints
    test: Ints
    """[row] indices into `models` and `tests`."""
    label: Bools
    score: Floats
    """[row] zeros, where the file has no such column."""
    line: Ints
    extras: tuple[tuple[str, ...], ...]
    extra: Ints
    """[row] which of `extras` are its other cells. Only a key's are kept."""
    extra_titles: tuple[str, ...]

    def where(self, kept: Bools) -> "Pairs":
        """Those rows, without the names that only other rows have."""
        if kept.all():
            return self
        models, model = np.unique(self.model[kept], return_inverse=True)
        tests, test = np.unique(self.test[kept], return_inverse=True)
        return replace(
            self,
            models=tuple(self.models[at] for at in models),
            tests=tuple(self.tests[at] for at in tests),
            model=model,
            test=test,
            **{name: getattr(self, name)[kept] for name in ("label", "score", "line", "extra")},
        )

    def name(self, row: int) -> str:
        return f"'{self.models[self.model[row]]} {self.tests[self.test[row]]}'"

    def refuse_duplicates(self) -> None:
        keys = self.model.astype(np.int64) * len(self.tests) + self.test
        ordered = np.sort(keys)
        if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
            first, second = np.flatnonzero(keys == repeated[0])[:2]
            raise SpkframeError(
                f"{self.path}, lines {self.line[first]} and {self.line[second]}: duplicate trial "
                f"{self.name(first)}{and_more(len(repeated))}. Keep one line for each trial."
            )


def and_more(total: int) -> str:
    return f" (and {total - 1:,} more)" if total > 1 else ""


@dataclass(frozen=True)
class Layout:
    """A format with its separator, or the columns that a header names."""

    name: str
    separator: str | None
    columns: tuple[str, ...]
    max_cells: float
    titles: tuple[str, ...] = ()

    def fits(self, row: Sequence[str]) -> bool:
        if not len(self.columns) <= len(row) <= self.max_cells:
            return False
        return all(IS_VALID[column](cell) for column, cell in zip(self.columns, row, strict=False))

    def is_trial(self, row: Sequence[str]) -> bool:
        # Without answers or scores, as in NIST's index, a header would fit too.
        has_values = "label" in self.columns or "score" in self.columns
        return self.fits(row) and (has_values or not _is_header(row))

    def extras(self, row: Sequence[str]) -> tuple[str, ...]:
        """The cells that are in none of its named columns."""
        unnamed = (cell for column, cell in zip(self.columns, row, strict=False) if column == "_")
        return (*unnamed, *row[len(self.columns) :])

    def __str__(self) -> str:
        return f"'{' '.join(each for each in self.columns if each != '_')}' ({self.name})"


def find_layouts(path: Path, lines: Sequence[str], formats: Formats) -> list[Layout]:
    """The layouts that fit the most of the first lines, in the order of `formats`."""
    sample = [line for line in lines if line.strip()][:SAMPLE_LINES]
    # On a tie, the commas in `a, b, target` are separators, but those in `1,a b,c 0.5` are not.
    is_punctuated = any(re.search(r"[,;|]\s", line) for line in sample)
    fitting = {}
    for separator in SEPARATORS if is_punctuated else dict.fromkeys(("\t", None, *SEPARATORS)):
        rows = [cells_of(line, separator) for line in sample]
        named = [_named_layout(name, columns, separator) for columns, name in formats.items()]
        titled = list(_titled_layouts(path, sample, separator, named[0].columns))
        # A header is believed even if some rows contradict it: those are then reported.
        for layout in titled if any(each.fits(row) for each in titled for row in rows) else named:
            fitting[layout] = sum(map(layout.fits, rows))
    most = max(1, *fitting.values())
    return [layout for layout in fitting if fitting[layout] == most]


def _named_layout(name: str, columns: str, separator: str | None) -> Layout:
    listed = tuple(columns.removesuffix("...").split())
    return Layout(name, separator, listed, np.inf if columns.endswith("...") else len(listed))


def _titled_layouts(
    path: Path, lines: list[str], separator: str | None, needed: tuple[str, ...]
) -> Iterator[Layout]:
    for table in tables_in(path, lines, separator, TITLES, needed):
        columns = [each if each and each in (*needed, "side") else "_" for each in table.columns]
        if all(columns.count(column) == 1 for column in needed):
            while columns[-1] == "_":
                columns.pop()
            yield Layout("its header", separator, tuple(columns), len(table.titles), table.titles)


def read_pairs(path: Path, formats: Formats, remedy: str) -> Pairs:
    """`remedy` is the sentence that describes a good line."""
    blocks = line_blocks(path)
    first_lines: list[str] = []
    while len(first_lines) < SAMPLE_LINES and (lines := next(blocks, None)) is not None:
        first_lines += lines
    layouts = find_layouts(path, first_lines, formats)
    if not layouts:
        first = next((line.strip() for line in first_lines if line.strip()), None)
        cause = f"cannot read a trial from '{first[:100]}'" if first else "the file is empty"
        raise SpkframeError(f"{cause}. {remedy}", path)
    parser = _Parser(path, layouts, first_lines, remedy)
    for lines in chain([first_lines[len(parser.title_lines) :]], blocks):
        parser.add(lines)
    return parser.finish()


class _Parser:
    """Reads with the first of `layouts`, a block of lines at a time so that little text is held."""

    def __init__(
        self, path: Path, layouts: list[Layout], first_lines: list[str], remedy: str
    ) -> None:
        self.path, self.layout, self.remedy = path, layouts[0], remedy
        layout = self.layout
        rows = (cells_of(line, layout.separator) for line in first_lines)
        trials = ((at, row) for at, row in enumerate(rows) if layout.is_trial(row))
        sample = dict(islice(trials, SAMPLE_LINES))
        self.lines_read = min(sample, default=len(first_lines))
        self.title_lines = first_lines[: self.lines_read]

        cells = dict(zip(layout.columns, zip(*sample.values(), strict=False), strict=False))
        scores = "".join(cells.get("score", ()))
        self.decimal_mark = "," if "," in scores and "." not in scores else "."
        # Where the answers are digits, names or scores may look like them too. The file is
        # ambiguous if a layout with its answers in another column fits to the very end.
        self.alternatives = [
            each
            for each in layouts
            if not "".join(cells.get("label", "none")).isalpha()
            and (each.separator, "label" in each.columns) == (layout.separator, True)
            and each.columns.index("label") != layout.columns.index("label")
        ]
        # By column: the index that each distinct cell got when it was first seen.
        self.indices: dict[str, dict[Any, int]] = defaultdict(lambda: defaultdict(count().__next__))
        self.blocks: dict[str, list[NDArray[Any]]] = defaultdict(list)

    def add(self, lines: list[str]) -> None:
        rows = split_rows(self.path, lines, self.lines_read + 1, self.layout.separator)
        numbers = self.lines_read + 1 + np.arange(len(lines), dtype=np.uint32)
        self.lines_read += len(lines)
        if (columns := self._columns(rows)) is None:
            kept = [at for at, row in enumerate(rows) if self._keep(row, lines[at], numbers[at])]
            rows, numbers = [rows[at] for at in kept], numbers[kept]
            columns = self._columns(rows)
            assert columns is not None
        self.alternatives = [each for each in self.alternatives if all(map(each.fits, rows))]

        if "model" not in columns:
            columns["model"] = columns["test"] = [f"line {number}" for number in numbers]
        if "side" in columns:
            sides = zip(columns["test"], columns["side"], strict=True)
            columns["test"] = [f"{test}:{side.upper()}" for test, side in sides]
        for name in columns.keys() & {"model", "test", "extra"}:
            indices = map(self.indices[name].__getitem__, columns[name])
            self.blocks[name].append(np.fromiter(indices, np.int32, len(rows)))
        for name in columns.keys() & {"label", "score"}:
            self.blocks[name].append(columns[name])
        self.blocks["line"].append(numbers)

    def _columns(self, rows: list[list[str]]) -> dict[str, Any] | None:
        """Arrays of the labels and scores, and lists of other cells. None if a row is no trial."""
        layout, widths = self.layout, set(map(len, rows))
        if not all(len(layout.columns) <= width <= layout.max_cells for width in widths):
            return None
        columns: dict[str, Any] = {
            name: list(map(itemgetter(at), rows)) for at, name in enumerate(layout.columns)
        }
        distinct = {name: set(columns[name]) for name in columns.keys() & {"sex", "side", "label"}}
        if (
            not all(all(map(IS_VALID[name], cells)) for name, cells in distinct.items())
            or not all(chain(columns.get("model", ()), columns.get("test", ())))
            or not (columns.keys() & {"label", "score"} or all(map(layout.is_trial, rows)))
        ):
            return None
        if "label" in columns:
            labels = {cell: LABELS[cell.lower()] for cell in distinct["label"]}
            columns["label"] = np.fromiter(map(labels.__getitem__, columns["label"]), bool)
        if "score" in columns:
            try:
                columns["score"] = np.fromiter(map(float, columns["score"]), np.float64)
            except ValueError:
                scores = [parse_number(cell, self.decimal_mark) for cell in columns["score"]]
                if None in scores:
                    return None
                columns["score"] = np.array(scores, np.float64)
        elif "label" in columns:
            is_bare = "_" not in layout.columns and widths == {len(layout.columns)}
            columns["extra"] = [()] * len(rows) if is_bare else list(map(layout.extras, rows))
        return columns

    def _keep(self, row: list[str], line: str, number: int) -> bool:
        if not self.layout.is_trial(row):
            if _is_remark(row):
                return False
            raise self._bad_line(line, number)
        score = dict(zip(self.layout.columns, row, strict=False)).get("score", "0")
        if parse_number(score, self.decimal_mark) is None:
            raise SpkframeError(
                f"the comma in '{score}' is ambiguous beside scores with a decimal point. Write "
                "every score like 1234.5.",
                f"{self.path}, line {number}",
            )
        return True

    def finish(self) -> Pairs:
        self._check_title_lines()
        if not self.indices["model"]:
            raise SpkframeError(f"it has no trials. {self.remedy}", self.path)
        for name in chain(self.indices["model"], self.indices["test"]):
            if "\n" in name:
                cause = f"the name {name[:100]!r} has a line break. Check its quotes."
                raise SpkframeError(cause, self.path)
        if self.alternatives:
            raise SpkframeError(
                f"its lines could be {self.layout} or {self.alternatives[0]}. Put the columns' "
                "names above them, or write the answers as 'target' and 'nontarget'.",
                self.path,
            )
        line = np.concatenate(self.blocks.pop("line"))

        def joined(name: str, dtype: type) -> NDArray[Any]:
            blocks = self.blocks.pop(name, None)
            return np.concatenate(blocks) if blocks else np.zeros(len(line), dtype)

        models, model = _decoded(self.indices["model"], joined("model", np.int32))
        tests, test = _decoded(self.indices["test"], joined("test", np.int32))
        return Pairs(
            self.path,
            self.layout.columns,
            models,
            tests,
            model,
            test,
            joined("label", bool),
            joined("score", float),
            line,
            tuple(self.indices["extra"]) or ((),),
            joined("extra", np.int32),
            self.layout.extras(self.layout.titles),
        )

    def _check_title_lines(self) -> None:
        """Lines above the first trial are a title, unless they look like a mistyped trial."""
        names = self.indices["model"].keys() | self.indices["test"].keys()
        # Without quotes, since one that is never closed would hide the line's cells.
        lines = [line.replace('"', "") for line in self.title_lines]
        rows = [cells_of(line, self.layout.separator) for line in lines]
        unexplained = [at for at, row in enumerate(rows) if not _is_remark(row)]
        for at in unexplained:
            named = names & {*rows[at], *lines[at].split()}
            # A number alone, as in "Table 1", is no sign of a trial.
            if (
                len(named) > 1
                or any(not name.isdigit() for name in named)
                or _resembles_trial(rows[at], self.layout)
                or len(unexplained) > MAX_TITLE_LINES
            ):
                raise self._bad_line(self.title_lines[at], at + 1)

    def _bad_line(self, line: str, number: int) -> SpkframeError:
        return SpkframeError(
            f"cannot read '{line.strip()[:200]}' as {self.layout}, which the other lines are. "
            f"{self.remedy}",
            f"{self.path}, line {number}",
        )


def _is_header(row: Sequence[str]) -> bool:
    return {"model", "test"} <= {TITLES.get(column_key(cell)) for cell in row}


def _is_remark(row: list[str]) -> bool:
    return not row or row[0].startswith("#") or _is_header(row)


def _resembles_trial(row: list[str], layout: Layout) -> bool:
    """Whether it has identifiers where the model and the test belong, rather than words."""
    cells = list(zip(layout.columns, row, strict=False))
    # NIST's models are bare numbers, but its lines are long enough to be told by their other cells.
    valid = sum(IS_VALID[column](cell) for column, cell in cells)
    if "side" in layout.columns and valid >= max(3, len(layout.columns) - 1):
        return True
    names = [cell for column, cell in cells if column in ("model", "test")]
    return len(names) == 2 and all(" " not in name and re.search(r"[\d/]", name) for name in names)


def _decoded(cells: dict[str, int], indices: Ints) -> tuple[tuple[str, ...], Ints]:
    """The names that the cells spell, and the indices into those. Two cells may spell one name."""
    names: dict[str, int] = {}
    renumbered = [names.setdefault(plain_name(cell), len(names)) for cell in cells]
    return tuple(names), np.array(renumbered, np.int32)[indices]
