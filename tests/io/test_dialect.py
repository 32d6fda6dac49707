import csv
from io import StringIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spectra import DataError
from spectra.io.decimals import find_decimal_mark
from spectra.io.options import Input
from spectra.io.tables import dialect
from spectra.io.tables.dialect import plain_lines, read_columns
from spectra.io.tables.grid import Grid

CELLS = st.text('ab1.,;\t"\n é-e', max_size=6)
ROWS = st.lists(st.tuples(CELLS, st.integers(-(10**15), 10**15), CELLS), min_size=1, max_size=12)


@given(ROWS, st.sampled_from(",;\t|"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_what_the_csv_module_writes_is_read_back(rows, separator, quoting):
    text = StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(rows)
    columns = read_columns(plain_lines(text.getvalue().encode()), 0, separator, ".", [True, False, True])
    assert list(zip(*columns, strict=True)) == [(a.strip(), b, c.strip()) for a, b, c in rows]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False, max_value=1e280, min_value=-1e280), min_size=1))
def test_floats_are_read_to_their_last_digit(values):
    [found] = read_columns("\n".join(map(repr, values)).encode(), 0, ";", ".", [False])
    np.testing.assert_allclose(found, values, rtol=5e-16, atol=1e-290)


def test_text_far_down_a_column_keeps_every_cell_as_typed():
    first, second = read_columns(b"1;1,50\n" * 99 + b"2;<LOD\n3", 0, ";", ",", [False, False])
    assert (first.dtype, first[-1]) == (np.int64, 3)
    assert second[[0, -2, -1]].tolist() == ["1,50", "<LOD", ""]


@pytest.mark.parametrize("fault", [b"5,6,7", b'5,"6'])
def test_a_long_row_or_an_open_quote_is_named_by_its_line(fault):
    with pytest.raises(DataError, match="line 4"):
        read_columns(plain_lines(b"a,b\r\n1,2\r\n\r\n" + fault + b"\r\n8,9\r\n"), 1, ",", ".", [False, False])


@pytest.mark.parametrize(
    ("cells", "separator", "mark"),
    [
        ("1,234 0,5", "\t", ","),
        ("1,234 0.5", "\t", "."),
        ("1,234 1,234,567", "\t", "."),
        ("1.234 1.234.567", ";", ","),
        ("1,234 2,345", ";", ","),
        ("1.234 2.345", ";", "."),
        ("1,234 2,345", "\t", None),
        ("1.234 | 980", ";", None),
        ("1,234 980", ";", None),
        ("1.234 980", "\t", None),
        ("1.234 980", ",", "."),
        ("1.234 2.345 0 | 980 75", "\t", "."),  # times and areas
        ("1,234 2,345 0 | 980 75", ";", ","),
        ("0,5 0,7 0.5 1.234", ";", None),
    ],
)
def test_the_decimal_mark_needs_evidence(cells, separator, mark):
    columns = [column.split() for column in cells.split("|")]
    if mark:
        assert find_decimal_mark(columns, separator) == mark
    else:
        with pytest.raises(DataError, match=r"input\.decimal"):
            find_decimal_mark(columns, separator)


@pytest.mark.parametrize("odd", [b"1.50", b"<LOD", b"TRUE", b"", b" 7", b'"' + b"line\n" * 40 + b'"'])
def test_a_text_in_pieces_reads_as_the_whole(monkeypatch, odd):
    text = b"".join(b"s%d,%d,%s\n" % (row, row, odd if row == 30 else b"02") for row in range(40))
    whole = read_columns(text, 0, ",", ".", [True, False, False])
    monkeypatch.setattr(dialect, "PIECE_BYTES", 1)
    monkeypatch.setattr(dialect, "slots", lambda: 5)
    for found, expected in zip(read_columns(text, 0, ",", ".", [True, False, False]), whole, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


def test_a_long_row_is_refused_wherever_the_text_is_cut(monkeypatch):
    monkeypatch.setattr(dialect, "PIECE_BYTES", 1)
    monkeypatch.setattr(dialect, "slots", lambda: 3)
    for line in range(2, 10):
        text = b"1,2\n" * (line - 1) + b"1,2,3\n" + b"1,2\n" * (9 - line)
        with pytest.raises(DataError, match=f"line {line}"):
            read_columns(text, 0, ",", ".", [False, False])


def test_an_endless_quoted_cell_is_our_error():
    with pytest.raises(DataError, match="table cannot be read"):
        Grid.of_text(b'Sample,Fe\n"' + b"x" * 200_000 + b'",1\n', Input())


def test_a_rival_decimal_mark_far_down_a_table_is_noticed():
    rows = b"Sample;Fe;Rb\n" + b"s;0,5;1,25\n" * 150
    assert Grid.of_text(rows, Input()).matrix([1, 2])[-1].tolist() == [0.5, 1.25]
    with pytest.raises(DataError, match=r"'1\.234' could have"):
        Grid.of_text(rows + b"t;0.5;1.234\n", Input())
