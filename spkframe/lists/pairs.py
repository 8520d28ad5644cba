"""Reads rows of (model, test, value) into arrays, a block of lines at a time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spkframe._utils.errors import SpkframeError
from spkframe.data.arrays import Bools, Floats, Ints
from spkframe.lists import layout as cells
from spkframe.lists.layout import SAMPLE_LINES, Layout, find_layout, is_header
from spkframe.lists.table import MAX_TITLE_LINES
from spkframe.lists.text import open_text, plain_name, split_rows

Columns = dict[str, list[Any]]
"""Cells by column. Under `extra`, a tuple of the cells that are in no named column."""


@dataclass(frozen=True, eq=False)
class Pairs:
    path: Path
    columns: tuple[str, ...]
    models: tuple[str, ...]
    tests: tuple[str, ...]
    model: Ints
    test: Ints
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


def read_pairs(path: Path, forms: Sequence[str], expected: str) -> Pairs:
    """`forms` are as for `find_layout`. `expected` is the sentence that describes a good line."""
    with open_text(path) as blocks:
        head: list[str] = []
        while len(head) < SAMPLE_LINES and (lines := next(blocks, None)) is not None:
            head += lines
        layout = find_layout(head, forms)
        if layout is None:
            first = next((line.strip() for line in head if line.strip()), None)
            cause = f"cannot read a trial from '{first[:100]}'" if first else "the file is empty"
            raise SpkframeError(f"{path}: {cause}. {expected}")
        parser = _Parser(path, layout, expected)
        for lines in chain([parser.without_title(head)], blocks):
            parser.add(lines)
    return parser.finish()


class _Parser:
    def __init__(self, path: Path, layout: Layout, expected: str) -> None:
        self.path, self.layout, self.expected = path, layout, expected
        self.lines_read = 0
        self.title: list[str] = []
        self.decimal_mark = "."
        self.numbers: dict[str, dict[Any, int]] = defaultdict(lambda: defaultdict(count().__next__))
        self.is_key = "label" in layout.columns and "score" not in layout.columns
        self.parts: dict[str, list[NDArray[Any]]] = defaultdict(list)

    def without_title(self, head: list[str]) -> list[str]:
        rows = split_rows(head, self.layout.delimiter)
        fitting = (at for at, row in enumerate(rows) if self._is_trial(row))
        self.lines_read = next(fitting, len(rows))
        self.title = head[: self.lines_read]
        if "score" in self.layout.columns:
            at = self.layout.columns.index("score")
            scores = "".join(row[at] for row in rows if self.layout.fits(row))
            self.decimal_mark = "," if "," in scores and "." not in scores else "."
        return head[self.lines_read :]

    def add(self, lines: list[str]) -> None:
        numbers = self.lines_read + 1 + np.arange(len(lines), dtype=np.uint32)
        self.lines_read += len(lines)
        columns = self._regular_columns(lines)
        if columns is None or (values := self._values(columns)) is None:
            rows = split_rows(lines, self.layout.delimiter)
            kept = [at for at, row in enumerate(rows) if self._keep(row, lines[at], numbers[at])]
            numbers = numbers[kept]
            columns = {
                column: [rows[row][at] for row in kept]
                for at, column in enumerate(self.layout.columns)
            }
            if self.is_key:
                extras = cache(self.layout.extras)
                others = ([rows[row][at] for at in extras(len(rows[row]))] for row in kept)
                columns["extra"] = list(map(tuple, others))
            values = self._values(columns)
            assert values is not None
        if "model" not in columns:
            columns["model"] = columns["test"] = [f"line {number}" for number in numbers]
        if "side" in columns:
            sides = zip(columns["test"], columns["side"], strict=True)
            columns["test"] = [f"{test}:{side.upper()}" for test, side in sides]
        for column in columns.keys() & {"model", "test", "extra"}:
            indices = map(self.numbers[column].__getitem__, columns[column])
            values[column] = np.fromiter(indices, np.int32, len(numbers))
        for name, part in (values | {"line": numbers}).items():
            self.parts[name].append(part)

    def finish(self) -> Pairs:
        self._check_title()
        if not self.numbers["model"]:
            raise SpkframeError(f"{self.path}: it has no trials. {self.expected}")
        line = np.concatenate(self.parts.pop("line"))

        def whole(name: str, dtype: type) -> NDArray[Any]:
            parts = self.parts.pop(name, None)
            return np.concatenate(parts) if parts else np.zeros(len(line), dtype)

        models, model = _decoded(self.numbers["model"], whole("model", np.int32))
        tests, test = _decoded(self.numbers["test"], whole("test", np.int32))
        titles = self.layout.titles
        return Pairs(
            self.path,
            self.layout.columns,
            models,
            tests,
            model,
            test,
            whole("label", bool),
            whole("score", float),
            line,
            tuple(self.numbers["extra"]) or ((),),
            whole("extra", np.int32),
            tuple(titles[at] for at in self.layout.extras(len(titles))),
        )

    def _regular_columns(self, lines: list[str]) -> Columns | None:
        """The quick way, for a block in which every line is a plain row of the same width."""
        delimiter, width = self.layout.delimiter, len(self.layout.columns)
        # NUL is never in the text, so it can mark the rows' ends in one flat list of cells.
        gap = delimiter or " "
        text = f"{gap}\0{gap}".join(lines)
        flat = text.split() if delimiter is None else list(map(str.strip, text.split(delimiter)))
        step = (len(flat) + 1) // max(len(lines), 1)
        if (
            "#" in text
            or '"' in text
            or not width < step <= (self.layout.most or step) + 1
            or len(flat) + 1 != step * len(lines)
            or flat[step - 1 :: step].count("\0") != len(lines) - 1
        ):
            return None
        columns: Columns = {column: flat[at::step] for at, column in enumerate(self.layout.columns)}
        checked = (column for column in columns if column != "score")
        fits = all(all(map(cells.FITS[column], set(columns[column]))) for column in checked)
        if self.is_key:
            others = [flat[at::step] for at in self.layout.extras(step - 1)]
            columns["extra"] = list(zip(*others, strict=True)) or [()] * len(lines)
        # Only an index has no value by which a repeated header would give itself away.
        return columns if fits and {"label", "score"} & set(columns) else None

    def _values(self, columns: Columns) -> dict[str, NDArray[Any]] | None:
        """None if a score does not read."""
        values: dict[str, NDArray[Any]] = {}
        if "score" in columns:
            try:
                values["score"] = np.fromiter(map(float, columns["score"]), np.float64)
            except ValueError:
                scores = [cells.score(cell, self.decimal_mark) for cell in columns["score"]]
                if None in scores:
                    return None
                values["score"] = np.array(scores, np.float64)
        if "label" in columns:
            labels = {cell: cells.label(cell) for cell in set(columns["label"])}
            values["label"] = np.fromiter(map(labels.__getitem__, columns["label"]), bool)
        return values

    def _is_trial(self, row: list[str]) -> bool:
        if not self.layout.fits(row) or row[0] == "#":
            return False
        if "score" in self.layout.columns or "label" in self.layout.columns:
            return True
        return not is_header(row)

    def _keep(self, row: list[str], line: str, number: int) -> bool:
        if self._is_trial(row):
            if "score" in self.layout.columns:
                score = row[self.layout.columns.index("score")]
                if cells.score(score, self.decimal_mark) is None:
                    raise SpkframeError(
                        f"{self.path}, line {number}: the comma in '{score}' is ambiguous beside "
                        "scores with a decimal point. Write every score like 1234.5."
                    )
            return True
        if _is_remark(row):
            return False
        raise self._bad_line(line, number)

    def _check_title(self) -> None:
        """Lines above the first trial are a title, unless they look like a mistyped trial."""
        names = self.numbers["model"].keys() | self.numbers["test"].keys()
        rows = split_rows(self.title, self.layout.delimiter)
        unexplained = [at for at, row in enumerate(rows) if not _is_remark(row)]
        for at in unexplained:
            words = {*rows[at], *self.title[at].split()}
            named = words & names
            # A number alone, as in "Table 1", is no sign of a trial.
            if (
                len(named) > 1
                or any(not name.isdigit() for name in named)
                or _is_near_miss(rows[at], self.layout)
                or len(unexplained) > MAX_TITLE_LINES
            ):
                raise self._bad_line(self.title[at], at + 1)

    def _bad_line(self, line: str, number: int) -> SpkframeError:
        shape = " ".join(column for column in self.layout.columns if column != "_")
        return SpkframeError(
            f"{self.path}, line {number}: cannot read '{line.strip()[:200]}' as '{shape}', "
            f"which the other lines are. {self.expected}"
        )


def _is_remark(row: list[str]) -> bool:
    return not row or row[0].startswith("#") or is_header(row)


def _is_near_miss(row: list[str], layout: Layout) -> bool:
    """Whether it has identifiers where the model and the test belong, rather than words."""
    names = [cell for at, cell in enumerate(row) if layout.columns[at : at + 1] in _NAMES]
    # NIST's models are bare numbers, but its lines are long enough to be told by their other cells.
    fitting = sum(cells.FITS[each](cell) for each, cell in zip(layout.columns, row, strict=False))
    if "side" in layout.columns and fitting >= max(3, len(layout.columns) - 1):
        return True
    return len(names) == 2 and all(
        " " not in name and any(char.isdigit() or char == "/" for char in name) for name in names
    )


_NAMES = (("model",), ("test",))


def _decoded(fields: dict[str, int], indices: Ints) -> tuple[tuple[str, ...], Ints]:
    names: dict[str, int] = {}
    renumbered = [names.setdefault(plain_name(field), len(names)) for field in fields]
    return tuple(names), np.array(renumbered, np.int32)[indices]
