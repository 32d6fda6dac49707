import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from xlsxwriter import Workbook

import spectra
from tests import simulated

ROWS = [
    ["Sample", "Site", "Fe", "Rb", "Depth"],
    ["Müller 1", "007", "1200.5", "0.25", "3"],
    ["b", "FALSE", "980", "12.125", "4"],
]


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **options):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return spectra.read(tmp_path / "table.csv", **options)

    return read


def check(data):
    np.testing.assert_array_equal(data, [[1200.5, 0.25], [980, 12.125]])
    assert list(data["variable"].values) == ["Fe", "Rb"]
    assert list(data.sample.values) == ["Müller 1", "b"]
    assert list(data.Site.values) == ["007", "FALSE"]


@given(
    separator=st.sampled_from(",;\t"),
    comma=st.booleans(),
    quoted=st.booleans(),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    above=st.sampled_from(["", "My results\n\n", "sep=;\n"]),
    margin=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_files_as_people_save_them(read, separator, comma, quoted, ending, above, margin, encoding):
    rows = [[cell.replace(".", ",") if comma else cell for cell in row] for row in ROWS]
    rows = [[f'"{cell}"' if quoted or separator in cell else cell for cell in row] for row in rows]
    check(read(above + "".join(separator.join([""] * margin + row + [""] * margin) + ending for row in rows), encoding))


def test_workbook(tmp_path):
    with Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("notes").write(0, 0, "see next sheet")
        sheet = book.add_worksheet()
        sheet.write_row(2, 1, ROWS[0])
        sheet.write_row(3, 1, ["Müller 1", "007", 1200.5, 0.25, 3])
        sheet.write_row(4, 1, ["b", False, 980, 12.125, 4])
    check(spectra.read(tmp_path / "a.xlsx"))


def test_a_merged_label_belongs_to_all_its_rows(tmp_path):
    with Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B2:E3", "Obsidian")
        for column, title in zip("BCDE", ["Sample", "Source", "Fe", "Rb"], strict=True):
            sheet.merge_range(f"{column}4:{column}5", title)
        for row in range(4):
            sheet.write_row(5 + row, 1, [f"s{row}", None, 10 + row, 20 + row])
        sheet.merge_range("C6:C8", "Alca")
    data = spectra.read(tmp_path / "a.xlsx")
    assert data.Source.values.tolist() == ["Alca", "Alca", "Alca", ""]
    assert data.sel(variable="Rb").values.tolist() == [20, 21, 22, 23]


def test_only_measurements_are_features(read):
    data = read(
        "index,name,X,Y,Fe,Fe Error,Cu,+/-,total,depth "
        "(cm)\n1,a,5,6,1,.1,2,.2,3,9\n2,b,5,7,3,.3,4,.4,7,9\nMean,,,,2,,3,,,\n"
    )
    np.testing.assert_array_equal(data, [[1, 2], [3, 4]])
    np.testing.assert_array_equal(data.error, [[0.1, 0.2], [0.3, 0.4]])
    assert "total" in data.notes


def test_a_label_is_found_under_any_name_of_its_element(read):
    data = read("name,Fe Concentration,Cu Concentration\na,1,2\nb,3,4\n", labels=["Fe"])
    assert (data.Fe.values.tolist(), data["variable"].values.tolist()) == ([1, 3], ["Cu"])


def test_below_detection_is_not_missing(read):
    data = read("name,Fe,Cu\na,<LOD,\nb,< 5,no data\nc,9,1\n")
    np.testing.assert_array_equal(data, [[0, np.nan], [2.5, np.nan], [9, 1]])
    assert data.below_detection.values.tolist() == [[True, False], [True, False], [False, False]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name\tFe\na\t1,234\nb\t2,345\n", "decimal comma or a thousands"),
        ("name,Fe,Cu\na,1,2\nb,1O,3\nc,4,5\n", "'1O' in column 'Fe', data row 2"),
        ("name,Fe,Cu\na,1,2\nb,3,4\nc,5", "cut short"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(spectra.DataError, match=message):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "name,Fe,Cu\n,ppm,ppm\na,1,2\nb,3,4\n",
        "name,Fe,Cu\na,1 ppm,2 ppm\nb,3 ppm,4 ppm\n",
        "name,Fe （ppm）,Cu [ppm]\na,１,2\nb,3,4\nTotal,4,6\nChecked on Monday\n",
    ],
)
def test_units_and_footers(read, text):
    data = read(text)
    np.testing.assert_array_equal(data, [[1, 2], [3, 4]])
    assert list(data.unit.values) == ["ppm", "ppm"]


def test_a_trace_with_its_columns_swapped_and_a_remark(read):
    data = read("Signal,Note,Time (s)\n" + "".join(f"{n % 9}.5,ok,{n}\n" for n in range(121)))
    assert (data.shape, data.time[-1]) == ((1, 121), 2)


def test_thousands_separators(read):
    np.testing.assert_array_equal(read('name,Fe\na,"1,234"\nb,"12,345.5"\n'), [[1234], [12345.5]])
    np.testing.assert_array_equal(read("name;Fe\na;1.234\nb;2,5\n"), [[1234], [2.5]])


def test_two_instruments_line_up(tmp_path):
    (tmp_path / "a.csv").write_text("name,Rb (ppm),Fe (ppm)\na,100,20000\n", encoding="utf-8")
    (tmp_path / "b.csv").write_text("name,FeKa1_percent,Rb Concentration\nb,3,120\n", encoding="utf-8")
    np.testing.assert_array_equal(spectra.read(tmp_path), [[100, 20000], [120, 30000]])
    (tmp_path / "c.csv").write_text("name,Fe (cps),Rb\nc,3,120\n", encoding="utf-8")
    with pytest.raises(spectra.DataError, match="cps"):
        spectra.read(tmp_path)


def test_repeated_names_are_made_unique(read):
    assert list(read("sample,Fe\na,1\na,2\na (2),3\n").sample.values) == ["a", "a (3)", "a (2)"]


@pytest.mark.parametrize("in_columns", [False, True])
def test_wide_spectra(read, in_columns):
    counts = simulated.counts(3)
    table = pd.DataFrame(
        counts, pd.Index(["a", "b", "c"], name="name"), pd.Index(simulated.ENERGY.round(2), name="keV")
    )
    data = read(table.T.to_csv() if in_columns else table.assign(kind=["x", "y", "x"], octane=[1.5, 2, 3]).to_csv())
    np.testing.assert_array_equal(data, counts)
    np.testing.assert_allclose(data.energy, simulated.ENERGY)
    assert in_columns or list(data.kind.values) == ["x", "y", "x"]


def test_a_semicolon_in_every_remark_is_no_separator(read):
    data = read("name,Fe,Cu,Zn,Rb,Remark\na,1,2,3,4,dry; ground\nb,5,6,7,8,wet; ground\n")
    np.testing.assert_array_equal(data, [[1, 2, 3, 4], [5, 6, 7, 8]])
