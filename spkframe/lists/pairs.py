"""Reads a trial list or a score file, in one of several named formats, into arrays."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress, count
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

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

Columns = dict[str, list[Any]]
"""The cells of some rows, by column. Scores are numbers."""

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
    """[row] which of `extras` are its other cells. They are kept only beside answers."""
    extra_titles: tuple[str, ...]
    sexes: Mapping[str, str]
    """By model, where a NIST list gives it."""

    def where(self, kept: Bools) -> "Pairs":
        """Those rows, without the names that only other rows have."""
        if kept.all():
            return self
        rows = self.rows(kept)
        used_models, model = np.unique(rows.model, return_inverse=True)
        used_tests, test = np.unique(rows.test, return_inverse=True)
        models = tuple(self.models[at] for at in used_models)
        tests = tuple(self.tests[at] for at in used_tests)
        return replace(rows, models=models, tests=tests, model=model, test=test)

    def rows(self, chosen: Bools | Ints) -> "Pairs":
        """Those rows, with all the names."""
        per_row = ("model", "test", "label", "score", "line", "extra")
        return replace(self, **{name: getattr(self, name)[chosen] for name in per_row})

    def name(self, row: int) -> str:
        return f"'{self.models[self.model[row]]} {self.tests[self.test[row]]}'"

    def refuse_duplicates(self) -> None:
        keys = self.model.astype(np.int64) * len(self.tests) + self.test
        ordered = np.sort(keys)
        repeated = ordered[1:][ordered[1:] == ordered[:-1]]
        if len(repeated):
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
        return self.parse([row]) is not None

    def parse(self, rows: Sequence[Sequence[str]], decimal_mark: str = ",") -> Columns | None:
        """None if any row is not a trial in this layout."""
        if not all(len(self.columns) <= width <= self.max_cells for width in set(map(len, rows))):
            return None
        columns: Columns = {
            name: list(map(itemgetter(at), rows)) for at, name in enumerate(self.columns)
        }
        for name in columns.keys() - {"score"}:
            if not all(map(IS_VALID[name], set(columns[name]))):
                return None
        if "score" in columns:
            columns["score"] = _numbers(columns["score"], decimal_mark)
            return None if None in columns["score"] else columns
        # Without answers or scores, as in NIST's index, a header would fit too.
        if "label" not in columns and any(map(_is_header, rows)):
            return None
        return columns

    def extras(self, row: Sequence[str]) -> tuple[str, ...]:
        """The cells that are in none of its named columns."""
        unnamed = (cell for column, cell in zip(self.columns, row, strict=False) if column == "_")
        return (*unnamed, *row[len(self.columns) :])

    def __str__(self) -> str:
        return f"'{' '.join(column for column in self.columns if column != '_')}' ({self.name})"


def _numbers(cells: list[str], decimal_mark: str) -> list[float | None]:
    try:
        return list(map(float, cells))
    except ValueError:
        return [parse_number(cell, decimal_mark) for cell in cells]


def find_layouts(path: Path, lines: Sequence[str], formats: Formats) -> list[Layout]:
    """The layouts that fit the most of the first lines, in the order of `formats`."""
    sample = [line for line in lines if line.strip()][:SAMPLE_LINES]
    # On a tie, the commas in `a, b, target` are separators, but those in `1,a b,c 0.5` are not.
    is_punctuated = any(re.search(r"[,;|]\s", line) for line in sample)
    separators = SEPARATORS if is_punctuated else ("\t", None, ";", ",", "|")
    fitting = {}
    for separator in separators:
        rows = [cells_of(line, separator) for line in sample]
        named = [_named_layout(name, columns, separator) for columns, name in formats.items()]
        titled = list(_titled_layouts(path, sample, separator, named[0].columns))
        # A header is believed even if some rows contradict it: those are then reported.
        has_header = any(layout.fits(row) for layout in titled for row in rows)
        for layout in titled if has_header else named:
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
        columns = [str(name) if name in (*needed, "side") else "_" for name in table.columns]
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
    layout = layouts[0]
    rows = [cells_of(line, layout.separator) for line in first_lines]
    start = next(at for at, row in enumerate(rows) if layout.fits(row))
    first_trials = filter(layout.fits, rows[start : start + SAMPLE_LINES])
    sample = dict(zip(layout.columns, zip(*first_trials, strict=False), strict=False))
    scores = "".join(sample.get("score", ()))
    decimal_mark = "," if "," in scores and "." not in scores else "."
    # Where the answers are digits, names or scores may look like them too. The file is ambiguous
    # if a layout with its answers in another column fits to the very end.
    alternatives = []
    if "label" in sample and not "".join(sample["label"]).isalpha():
        alternatives = [other for other in layouts if _has_answers_elsewhere(other, layout)]

    # A block of lines at a time becomes arrays, so that little text is held.
    arrays = _Arrays(layout)
    first_line = start + 1
    for lines in chain([first_lines[start:]], blocks):
        rows = split_rows(path, lines, first_line, layout.separator)
        numbers = first_line + np.arange(len(lines), dtype=np.uint32)
        first_line += len(lines)
        if (columns := layout.parse(rows, decimal_mark)) is None:
            is_trial = [layout.parse([row], decimal_mark) is not None for row in rows]
            for at in np.flatnonzero(np.logical_not(is_trial)):
                if not _is_remark(rows[at]):
                    raise _bad_line(path, numbers[at], lines[at], layout, remedy)
            rows, numbers = list(compress(rows, is_trial)), numbers[is_trial]
            columns = layout.parse(rows, decimal_mark)
            assert columns is not None
        alternatives = [other for other in alternatives if other.parse(rows) is not None]
        arrays.add(rows, columns, numbers)

    pairs = arrays.pairs(path)
    names = {*pairs.models, *pairs.tests}
    if (bad := _mistyped_trial(first_lines[:start], layout, names)) is not None:
        raise _bad_line(path, bad + 1, first_lines[bad], layout, remedy)
    if alternatives:
        raise SpkframeError(
            f"its lines could be {layout} or {alternatives[0]}. Put the columns' names above "
            "them, or write the answers as 'target' and 'nontarget'.",
            path,
        )
    return pairs


def _has_answers_elsewhere(other: Layout, layout: Layout) -> bool:
    if other.separator != layout.separator or "label" not in other.columns:
        return False
    return other.columns.index("label") != layout.columns.index("label")


class _Arrays:
    """Collects blocks of rows, with an index in place of each name."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        # By column: the index that each distinct cell got when it was first seen.
        self.indices: dict[str, dict[Any, int]] = defaultdict(lambda: defaultdict(count().__next__))
        self.blocks: dict[str, list[Any]] = defaultdict(list)
        self.sexes: dict[str, str] = {}

    def add(self, rows: list[list[str]], columns: Columns, numbers: Ints) -> None:
        if "model" not in columns:
            columns["model"] = columns["test"] = [f"line {number}" for number in numbers]
        if "side" in columns:
            sides = zip(columns["test"], columns["side"], strict=True)
            columns["test"] = [f"{test}:{side.upper()}" for test, side in sides]
        if "sex" in columns:
            self.sexes.update(zip(columns["model"], columns["sex"], strict=True))
        if "score" in columns:
            self.blocks["score"].append(np.array(columns["score"], np.float64))
        if "label" in columns and ("score" not in columns or self.layout.titles):
            is_bare = "_" not in columns and set(map(len, rows)) == {len(self.layout.columns)}
            columns["extra"] = [()] * len(rows) if is_bare else list(map(self.layout.extras, rows))
        for name in columns.keys() & {"model", "test", "label", "extra"}:
            indices = map(self.indices[name].__getitem__, columns[name])
            self.blocks[name].append(np.fromiter(indices, np.int32, len(rows)))
        self.blocks["line"].append(numbers)

    def pairs(self, path: Path) -> Pairs:
        for name in chain(self.indices["model"], self.indices["test"]):
            if "\n" in name:
                cause = f"the name {name[:100]!r} has a line break. Check its quotes."
                raise SpkframeError(cause, path)
        line = np.concatenate(self.blocks.pop("line"))

        def joined(name: str) -> Any:
            return np.concatenate(self.blocks.pop(name, [np.zeros(len(line), np.int8)]))

        models, model = _decoded(self.indices["model"], joined("model"))
        tests, test = _decoded(self.indices["test"], joined("test"))
        answers = [LABELS[cell.lower()] for cell in self.indices["label"]] or [False]
        return Pairs(
            path=path,
            columns=self.layout.columns,
            models=models,
            tests=tests,
            model=model,
            test=test,
            label=np.array(answers)[joined("label")],
            score=joined("score"),
            line=line,
            extras=tuple(self.indices["extra"]) or ((),),
            extra=joined("extra"),
            extra_titles=self.layout.extras(self.layout.titles),
            sexes={plain_name(name): sex.lower() for name, sex in self.sexes.items()},
        )


def _mistyped_trial(title_lines: list[str], layout: Layout, names: set[str]) -> int | None:
    """The index of a line above the first trial that looks like a trial, and so is no title."""
    # Without quotes, since one that is never closed would hide the line's cells.
    lines = [line.replace('"', "") for line in title_lines]
    rows = [cells_of(line, layout.separator) for line in lines]
    unexplained = [at for at, row in enumerate(rows) if not _is_remark(row)]
    for at in unexplained:
        named = names & set(map(plain_name, (*rows[at], *lines[at].split())))
        # A number alone, as in "Table 1", is no sign of a trial.
        if (
            len(named) > 1
            or any(not name.isdigit() for name in named)
            or _resembles_trial(rows[at], layout)
            or len(unexplained) > MAX_TITLE_LINES
        ):
            return at
    return None


def _bad_line(path: Path, number: int, line: str, layout: Layout, remedy: str) -> SpkframeError:
    cause = f"cannot read '{line.strip()[:200]}' as {layout}, which the other lines are. {remedy}"
    row = cells_of(line, layout.separator)
    if "score" in layout.columns and layout.fits(row):
        cause = (
            f"the comma in '{row[layout.columns.index('score')]}' is ambiguous beside scores with "
            "a decimal point. Write every score like 1234.5."
        )
    return SpkframeError(cause, f"{path}, line {number}")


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
