import csv
import io
from pathlib import Path

import numpy as np
import pytest

from spkframe.cli.printing import print_csv, print_table


def test_a_piped_table_has_one_line_a_row_and_names_stay_text(capsys):
    long = "folder/" * 40 + "a b.wav"
    print_table(["File", "Score"], [(long, -1.5), ("[bold]:smile:\x1b[31m\n", 10.25)], numbers=(1,))
    heading, rule, first, second = capsys.readouterr().out.splitlines()
    assert heading.split() == ["File", "Score"]
    assert first == f"{long}   -1.5"
    assert second.split() == [r"[bold]:smile:\x1b[31m\n", "10.25"]
    assert len(rule) == len(first) == len(second)


@pytest.mark.parametrize("width", [10, 30, 60])
def test_a_narrow_terminal_drops_no_column(capsys, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    print_table(["File", "A", "B", "C"], [("§" * 70, 555.555, 666.666, 444.444)], numbers=(1, 2, 3))
    text = capsys.readouterr().out
    assert [text.count(each) for each in "§564…"] == [70, 6, 6, 6, 0]


def test_csv_guards_text_and_leaves_numbers(capsys):
    print_csv([{"file": Path("=1+1"), "llr": np.float32(-1.5)}, {"file": 'a,"b"', "error": "@x"}])
    assert list(csv.reader(io.StringIO(capsys.readouterr().out))) == [
        ["file", "llr", "error"],
        ["'=1+1", "-1.5", ""],
        ['a,"b"', "", "'@x"],
    ]
