"""Works out which column of a trial list or score file is which, from its first lines."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from spkframe.lists.table import by_title, headers
from spkframe.lists.text import DELIMITERS, column_key, split_rows

SAMPLE_LINES = 200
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


def label(cell: str) -> bool | None:
    return LABELS.get(cell.strip('"').lower())


def score(cell: str, decimal_mark: str = ".") -> float | None:
    try:
        return float(cell.strip('"').replace(decimal_mark, ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


FITS: dict[str, Callable[[str], bool]] = {
    "model": bool,
    "test": bool,
    "sex": lambda cell: cell.lower() in ("m", "f"),
    "side": lambda cell: cell.lower() in ("a", "b"),
    "label": lambda cell: label(cell) is not None,
    "score": lambda cell: score(cell, ",") is not None,
    "_": lambda cell: True,
}


@dataclass(frozen=True)
class Layout:
    delimiter: str | None
    columns: tuple[str, ...]
    """Keys of `FITS`."""
    most: int | None
    """How many cells a row may have; None is any number."""
    titles: tuple[str, ...] = ()

    def extras(self, width: int) -> list[int]:
        """The places in a row of that width that are none of its named columns."""
        return [at for at in range(width) if self.columns[at : at + 1] in ((), ("_",))]

    def fits(self, row: Sequence[str]) -> bool:
        return len(self.columns) <= len(row) <= (self.most or len(row)) and all(
            FITS[column](cell) for column, cell in zip(self.columns, row, strict=False)
        )


def find_layout(lines: Sequence[str], forms: Sequence[str]) -> Layout | None:
    """The layout that most lines fit: a header's, or else the earliest of `forms`.

    A form names its columns, and ends in `...` if more may follow. A header must have all the
    columns of the first form.
    """
    sample = [line for line in lines if line.strip()][:SAMPLE_LINES]
    best, most_fitting = None, 0
    # On a tie, the commas in `a, b, target` are separators, but those in `1,a b,c 0.5` are not.
    is_punctuated = any(re.search(r"[,;|]\s", line) for line in sample)
    for delimiter in DELIMITERS if is_punctuated else dict.fromkeys(("\t", None, *DELIMITERS)):
        rows = split_rows(sample, delimiter)
        layouts = list(_from_headers(sample, delimiter, _from_form(forms[0], delimiter).columns))
        # A header is believed even if some rows contradict it: those are then reported.
        if not any(layout.fits(row) for layout in layouts for row in rows):
            layouts = [_from_form(form, delimiter) for form in forms]
        for layout in layouts:
            if (fitting := sum(map(layout.fits, rows))) > most_fitting:
                best, most_fitting = layout, fitting
    return best


def is_header(row: Sequence[str]) -> bool:
    return {"model", "test"} <= {TITLES.get(column_key(cell)) for cell in row}


def _from_form(form: str, delimiter: str | None) -> Layout:
    columns = tuple(form.removesuffix("...").split())
    return Layout(delimiter, columns, None if form.endswith("...") else len(columns))


def _from_headers(
    lines: list[str], delimiter: str | None, needed: tuple[str, ...]
) -> Iterator[Layout]:
    for header in headers(lines, TITLES, needed, [delimiter]):
        columns = [each if each and each in (*needed, "side") else "_" for each in header.columns]
        if all(columns.count(column) == 1 for column in needed):
            while columns[-1] == "_":
                columns.pop()
            yield Layout(delimiter, tuple(columns), len(header.titles), header.titles)
