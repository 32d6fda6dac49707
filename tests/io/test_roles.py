"""Simulated tables whose columns need telling apart, and the keys that settle what a file does not."""

from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from xlsxwriter import Workbook

import spectra
from spectra.io.discovery.source import read_source
from spectra.io.given import source_of
from spectra.io.options import Input
from spectra.pipeline.info import describe

RNG = np.random.default_rng(0)
MINUTES = np.arange(400) / 200
PEAK, OTHER = (np.round(5 + 90 * np.exp(-(((MINUTES - at) / 0.02) ** 2)), 3) for at in (0.5, 1.5))


def numbers(rows, columns):
    return RNG.uniform(10, 90, (rows, columns)).round(2)


def named(values):
    return [[f"s{row}", *cells] for row, cells in enumerate(values.tolist())]


@pytest.fixture
def write(tmp_path):
    def write(*rows, name="t.csv", separator=","):
        lines = (row if isinstance(row, str) else separator.join(map(str, row)) for row in rows)
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def workbook(tmp_path):
    def workbook(sheets, hidden=()):
        with Workbook(tmp_path / "t.xlsx") as book:
            for title, rows in sheets.items():
                sheet = book.add_worksheet(title)
                for line, row in enumerate(rows):
                    sheet.write_row(line, 0, row)
                if title in hidden:
                    sheet.hide()
        return tmp_path / "t.xlsx"

    return workbook


@pytest.mark.parametrize(
    ("titles", "analysed"),
    [
        ("Fe,Rb,Sr,Munsell,Hardness", "Fe,Rb,Sr"),
        ("Fe,Rb,Fe (Int),Rb (Int)", "Fe,Rb"),
        ("Fe (cps),Rb (cps),Fe (ppm),Rb (ppm)", ",,Fe,Rb"),
        ("Fe-Ka Chi2,Fe-Ka Area,K -Ka Chi2,K -Ka Area,Rh-Ka-Inc Area,Throughput", ",Fe,,K,Rh-Ka-Inc Area"),
        ("PbLa,PbLb,FeKa", "PbLa,PbLb,Fe"),
        ("area_CH4,area_C2H6,rt_CH4,rt_C2H6", "area_CH4,area_C2H6"),
        ("Ethanol,Linalool,DMS,Age,Dilution,Oven (°C)", "Ethanol,Linalool,DMS"),
        ("cmp a,cmp b,cmp c,cmp d,cmp f,cmp g,cmp h,Age", "cmp a,cmp b,cmp c,cmp d,cmp f,cmp g,cmp h"),
        ("Age,Glucose,Starch,Sucrose,Maltose,Xylose,Ribose", ",Glucose,Starch,Sucrose,Maltose,Xylose,Ribose"),
        ("Linalool (mg/L),Safranal,Geraniol (mg/L),Age", "Linalool (mg/L),Safranal,Geraniol (mg/L)"),
        ("methane,ethane,CO,CO2,SO2", "methane,ethane,CO,CO2,SO2"),
        ("sepal length (cm),sepal width (cm)", "sepal length (cm),sepal width (cm)"),
        ("sepal length,sepal width", "sepal length,sepal width"),
        ("Area 1,Area 2,RT 1,RT 2", "Area 1,Area 2"),
        ("Ethanol,Propanol,Butanol,Time,Area", "Ethanol,Propanol,Butanol"),
        ("alcohol,ash,hue,color_intensity", "alcohol,ash,hue,color_intensity"),
    ],
)
def test_quantities_of_one_kind_are_analysed_and_the_rest_are_named(write, titles, analysed):
    titles, analysed = titles.split(","), analysed.split(",")
    values = numbers(6, len(titles))
    data = spectra.read(write(["Sample", *titles], *named(values)))
    assert data["variable"].values.tolist() == list(filter(None, analysed))
    np.testing.assert_array_equal(data, values[:, np.flatnonzero(analysed)])
    for column in set(range(len(titles))) - set(np.flatnonzero(analysed)):
        assert titles[column] in data.notes and titles[column] in data.coords


def test_a_model_of_intensities_is_applied_to_intensities(write, tmp_path):
    path = write("Sample,Fe,Rb,Sr,Fe (Int),Rb (Int),Sr (Int)", *named(numbers(12, 6)))
    model = spectra.run({"input": {"variables": ["*(Int)"]}}, path, output=tmp_path / "m.h5", report=False)
    np.testing.assert_allclose(spectra.apply(tmp_path / "m.h5", path)["pca/scores"], model["pca/scores"], atol=1e-9)


def test_a_run_that_outlasts_the_models_is_named(write, tmp_path):
    titles = "Time (min),run1,run2,run3"
    model = write(titles, *zip(MINUTES[:280], PEAK, 2 * PEAK, 4 * PEAK + 1, strict=False))
    spectra.run({"preprocess": []}, model, output=tmp_path / "m.h5", report=False)
    longer = write(titles, *zip(MINUTES, *[PEAK + OTHER] * 3, strict=True), name="long.csv")
    assert "long.csv go on past the model's" in spectra.summary(spectra.apply(tmp_path / "m.h5", longer))
    assert "go on past" not in spectra.summary(spectra.apply(tmp_path / "m.h5", model))


def test_areas_are_not_pooled_with_contents(write, tmp_path):
    write("Sample,Fe Area,Rb Area", *named(numbers(3, 2)), name="a.csv")
    write("Sample,Fe (ppm),Rb (ppm)", *named(numbers(3, 2)), name="b.csv")
    with pytest.raises(spectra.DataError, match="cannot be matched"):
        spectra.read(tmp_path)


def test_values_are_never_rescaled_by_their_size(write, tmp_path):
    write("Sample,Fe (ppm),Rb (ppm)", *named(1000 * numbers(5, 2)), name="a.csv")
    write("Sample,Fe,Rb", "odd,4.5,50000", name="b.csv")
    assert spectra.read(tmp_path).sel(sample="odd").values.tolist() == [4.5, 50000]


@pytest.mark.parametrize(("level", "expected"), [(1, 1.5), (1000, 15000)])
def test_a_stated_percentage_becomes_ppm_only_beside_what_cannot_be_one(write, tmp_path, level, expected):
    write("Sample,Fe,Rb", *named(level * numbers(5, 2)), name="a.csv")
    write("Sample,Fe (%),Rb", "new,1.5,50", name="b.csv")
    assert spectra.read(tmp_path).sel(sample="new", variable="Fe") == expected


@pytest.mark.parametrize(
    "rows",
    [
        ["Sample;Fe;Rb", "a;0,13 %;5 ppm", "b;889 ppm;<2 ppm"],
        ["Sample;Fe (ppm);Rb", "a;0,13 %;5 ppm", "b;889;<2 ppm"],
        ["Element;a;b", "Fe;0,13 %;889 ppm", "Rb;5 ppm;<2 ppm"],
        ["Sample;Element;Value", "a;Fe;0,13 %", "b;Fe;889 ppm", "a;Rb;5 ppm", "b;Rb;<2 ppm"],
    ],
)
def test_units_in_cells_are_converted(write, rows):
    data = spectra.read(write(*rows))
    np.testing.assert_allclose(data, [[1300, 5], [889, 1]])
    assert data.unit.values.tolist() == ["ppm", "ppm"]


@pytest.mark.parametrize(
    ("rows", "key", "shape"),
    [
        (["Peak,Area,Height,Width", *numbers(6, 4)], {"variables": ["Area", "Height"]}, (6, 2)),
        (["Name,lager,stout", "ethanol,1,2", "linalool,3,4", "acetic acid,5,6"], {"layout": "columns"}, (2, 3)),
        (["Pot,Test,Got", *([pot, test, 1.5] for pot in "abc" for test in "uv")], {"layout": "long"}, (3, 2)),
        (["Time,left,right", *zip(MINUTES, PEAK, OTHER, strict=True)], {"layout": "columns"}, (2, 400)),
        (["Time,left,right", *zip(MINUTES, PEAK, OTHER, strict=True)], {"signal": "right"}, (1, 400)),
        (["Hub,left,right", *zip(MINUTES, PEAK, OTHER, strict=True)], {"layout": "rows"}, (400, 3)),
        (["a,b", *zip(PEAK, 2 * PEAK, strict=True)], {"layout": "columns"}, (2, 400)),
        (list(zip(10 + 20 * MINUTES, PEAK, strict=True)), {"axis_unit": "s"}, (1, 400)),
        (["Time,Signal", *zip(600 * MINUTES, PEAK, strict=True)], {"axis_unit": "s"}, (1, 400)),
        (["name:Fe:Rb", "a:1,5:2,5", "b:3,5:4,5"], {"separator": ":"}, (2, 2)),
        (["kV,uA", "40,10", "name,Fe,Rb,Sr", "a,1,2,3"], {"header": 3}, (1, 3)),
    ],
)
def test_a_doubt_shows_the_first_lines_and_names_the_key_that_settles_it(write, rows, key, shape):
    path = write(*rows)
    with pytest.raises(spectra.DataError, match=rf"(?s)t\.csv.*understood as:\n  titles:.*input\.{next(iter(key))}"):
        spectra.read(path)
    assert spectra.read(path, **key).shape == shape


def test_a_rising_first_column_is_not_thereby_a_time(write):
    data = spectra.read(write("Depth (cm),clay,sand", *zip(MINUTES, PEAK, OTHER, strict=True)))
    assert data.dims == ("sample", "variable") and data.shape == (400, 2)
    assert spectra.read(write("2Theta,Intensity", *zip(10 + MINUTES, PEAK, strict=True))).dims[1] == "channel"


@pytest.mark.parametrize("stacked", [False, True])
def test_detectors_are_signals(write, stacked):
    rows = ["Time (min),FID1A,TCD2B", *zip(MINUTES, PEAK, OTHER, strict=True)]
    if stacked:
        runs = {"FID1A": PEAK, "TCD2B": OTHER}
        rows = ["Detector,Time,Value", *([name, *at] for name in runs for at in zip(MINUTES, runs[name], strict=True))]
    with pytest.raises(spectra.UsageError, match=r"(?s)FID1A.*TCD2B"):
        spectra.read(write(*rows))
    np.testing.assert_array_equal(spectra.read(write(*rows), "TCD2B"), [OTHER])


@pytest.mark.parametrize("titles", ["run1_FID,run2_FID", "lager (old),lager (new)", "Spectrum 1,Spectrum 2"])
def test_like_columns_are_samples(write, titles):
    data = spectra.read(write(f"Time,{titles}", *zip(MINUTES, PEAK, 2 * PEAK, strict=True)))
    assert data.sample.values.tolist() == titles.split(",")


def test_a_response_is_a_trace_in_even_steps_and_a_peak_list_otherwise(write):
    assert spectra.read(write("RT,Response", *zip(MINUTES, PEAK, strict=True))).dims[1] == "time"
    assert spectra.read(write("RT,Response", "1.2,50", "3.4,60"))["variable"].values.tolist() == [
        "1.20 min",
        "3.40 min",
    ]


def test_the_spread_of_each_sample_is_no_sample(write):
    data = spectra.read(write("Sample,Statistic,Fe,Rb", "a,Mean,5,6", "a,SD,1,1", "b,Mean,7,8", "b,SD,1,2"))
    assert data.values.tolist() == [[5, 6], [7, 8]]


def test_flagged_numbers_are_not_passed_off_as_labels(write):
    with pytest.raises(spectra.DataError, match=r"'1\.5\*' in column 'Ethanol'"):
        spectra.read(write("Sample,Ethanol,Propanol", "a,1.5*,2", "b,2.5*,3"))


def test_a_helper_column_can_be_chosen(write):
    path = write("Time (min),Signal,Baseline", *zip(MINUTES, PEAK, OTHER, strict=True))
    np.testing.assert_array_equal(spectra.read(path), [PEAK])
    np.testing.assert_array_equal(spectra.read(path, "Baseline"), [OTHER])


def test_numbered_compounds_are_a_table_and_numbered_channels_are_not(write):
    assert spectra.read(write(["id", *(f"V{n}" for n in range(40))], *named(numbers(9, 40)))).dims[1] == "variable"
    smooth = numbers(9, 1) * np.hanning(40)
    assert spectra.read(write(["id", *(f"V{n}" for n in range(40))], *named(smooth))).dims[1] == "channel"


def test_numbers_never_stand_under_the_wrong_title(write):
    as_r_writes = spectra.read(write("Fe Rb", "a 1.5 2", "b 3.5 4"))
    assert as_r_writes.to_pandas().to_dict("index") == {"a": {"Fe": 1.5, "Rb": 2}, "b": {"Fe": 3.5, "Rb": 4}}
    with pytest.raises(spectra.DataError, match="do not line up"):
        spectra.read(write("Sample,Fe,Rb", "a,1,2", "b,3,5,4", "c,5,6"))


def test_sheets_are_signals_and_a_hidden_one_is_read_only_by_name(workbook):
    low, high, old = (
        [["Sample", *names], *named(numbers(4, 2))] for names in (["K", "Ca"], ["Rb", "Sr"], ["Ti", "Fe"])
    )
    path = workbook({"notes": [["Measured twice"]], "10kV": low, "30kV": high, "old": old}, hidden=["old"])
    with pytest.raises(spectra.UsageError, match=r"0: 10kV\n  1: 30kV$"):
        spectra.read(path)
    for signal, names in [(1, ["Rb", "Sr"]), ("10kV", ["K", "Ca"]), ("old", ["Ti", "Fe"])]:
        assert spectra.read(path, signal)["variable"].values.tolist() == names
    assert "old (hidden)" in spectra.read(workbook({"new": low, "old": old}, hidden=["old"])).notes


def test_a_workbooks_numbers_stay_numbers_beside_typed_ones(workbook):
    path = workbook({"a": [["Sample", "Fe", "Rb"], ["a", 1.234, 2.345], ["b", "0,5", 3.456]]})
    assert spectra.read(path).values.tolist() == [[1.234, 2.345], [0.5, 3.456]]


def test_a_workbook_with_one_far_cell_is_refused(tmp_path):
    with Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Sample", "Fe"])
        sheet.write("CV100000", "stray")
    with pytest.raises(spectra.DataError, match="row 100,000 and column 100,"):
        spectra.read(tmp_path / "t.xlsx")


def test_readings_that_exports_share_count_once_but_like_blanks_do_not(write, tmp_path):
    readings = named(numbers(6, 3))
    write("Sample,Fe,Rb,Sr", *readings[:4], "blank,0,0,0", name="a.csv")
    write("Sample,Fe,Rb,Sr", *readings, "blank,0,0,0", ["s0", 1, 2, 3], name="b.csv")
    data = spectra.read(tmp_path)
    assert data.sample.values.tolist() == ["s0", "s1", "s2", "s3", "blank", "s4", "s5", "blank (2)", "s0 (2)"]
    assert "Counted once 4 readings" in data.notes


@pytest.mark.parametrize("key", ["exclude", "reference"])
@pytest.mark.parametrize("choice", [["s1", "sO"], {"sample": ["s1", "sO"]}])
def test_a_name_that_matches_nothing_is_named(write, key, choice):
    with pytest.raises(spectra.UsageError, match="'sO' matches no sample"):
        spectra.read(write("Sample,Fe,Rb", *named(numbers(4, 2))), **{key: choice})


def test_labels_survive_conversion_as_typed(write, command, tmp_path):
    write("Sample,Region,Unit id,Fe Area,Fe Error,Rb Area", "-20C,NA,1_2,1.5,0.1,2", "+4C,EU,1_3,3.5,0.2,4")
    command("convert", "t.csv", "-o", "c.csv")
    data = spectra.read(tmp_path / "c.csv")
    assert [data[name].values[0] for name in ("sample", "Region", "Unit id")] == ["-20C", "NA", "1_2"]
    assert (data.values.tolist(), data.error.values[0, 0]) == ([[1.5, 2], [3.5, 4]], 0.1)


def test_a_standard_below_detection_has_no_known_content(write):
    sheet = write("sample,Zr (ppm)", "s0,<5", "s1,n.d.", "s2,40", name="sheet.csv")
    data = spectra.read(write("Sample,Fe,Rb", *named(numbers(3, 2))), samples=sheet)
    np.testing.assert_array_equal(data["Zr (ppm)"], [np.nan, np.nan, 40])


def test_a_sample_sheet_has_its_own_decimal_mark_and_header(write):
    table = write("Results", "Sample,Fe,Rb", *named(numbers(2, 2)))
    sheet = write("Sample;Mass", "s0;1,234", "s1;0,5", name="sheet.csv")
    assert spectra.read(table, samples=sheet, header=2).Mass.values.tolist() == [1.234, 0.5]


def test_info_shows_the_role_of_every_column(write):
    path = write("Sample,Site,Tube voltage,Fe,Fe Error,Rb,Units", "a,x,40,1,0.1,2,ppm", "b,y,40,3,0.1,4,ppm")
    assert describe([str(path)], Input()).splitlines()[2:8] == [
        "  Name columns: Sample",
        "  Value columns: Fe, Rb",
        "  Error columns: Fe Error",
        "  Unit columns: Units",
        "  Setting columns: Tube voltage",
        "  Label columns: Site",
    ]


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    def saved(error):
        with Workbook(tmp_path / "t.xlsx") as book:
            book.add_worksheet("Notes").write(0, 0, "none")
            sheet = book.add_worksheet("Data")
            sheet.write_row(0, 0, ["Sample", "Fe (%)", "Ca (%)", "Ti (%)", "Sr"])
            for row in (1, 2):
                sheet.write_row(row, 0, [f"s{row}", 0, 0, 0, 7])
                for column, code in enumerate([10, "0.0%", '0.000"%"'], 1):
                    sheet.write(row, column, 0.057 * row, book.add_format({"num_format": code}))
            sheet.write_formula(2, 4, "=A1*2", None, error)
        return tmp_path / "t.xlsx"

    np.testing.assert_array_equal(spectra.read(saved("#N/A")), [[5.7, 5.7, 0.057, 7], [11.4, 11.4, 0.114, np.nan]])
    with pytest.raises(spectra.DataError, match="'#VALUE!' in column 'Sr'"):
        spectra.read(saved("#VALUE!"))


def test_an_opendocument_workbook_is_read_as_it_is_shown(tmp_path):
    def cell(shown, kind="string", value=""):
        return f'<table:table-cell office:value-type="{kind}" {value}><text:p>{shown}</text:p></table:table-cell>'

    def saved(error):
        percent, plain = (cell("5.7", kind, 'office:value="0.057"') for kind in ("percentage", "float"))
        failed = cell(error, value='office:string-value="" calcext:value-type="error"')
        rows = [map(cell, ["Sample", "Fe", "Sr"]), [cell("a"), percent, plain], [cell("b"), plain, failed]]
        table = "".join(f"<table:table-row>{''.join(row)}</table:table-row>" for row in rows)
        with ZipFile(tmp_path / "t.ods", "w") as book:
            book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
            book.writestr("content.xml", f'<table:table table:name="Data">{table}</table:table>')
        return tmp_path / "t.ods"

    np.testing.assert_array_equal(spectra.read(saved("#N/A")), [[5.7, 0.057], [0.057, np.nan]])
    with pytest.raises(spectra.DataError, match="'#DIV/0!' in column 'Sr'"):
        spectra.read(saved("#DIV/0!"))


def test_a_database_mark_is_a_gap_unless_values_go_that_low(write):
    data = spectra.read(write("Sample,Rb,Sr", "a,-9999,-999", "b,12,-850", "c,-1,40"))
    np.testing.assert_array_equal(data, [[np.nan, -999], [12, -850], [-1, 40]])
    assert "-9999" in data.attrs["notes"]


def test_hours_become_minutes_unless_they_are_too_many_for_a_run(write):
    trace = spectra.read(write("Time (h),Signal", *zip(MINUTES, PEAK, strict=True)))
    np.testing.assert_allclose(trace.time, 60 * MINUTES)
    peaks = spectra.read(write("RT (h),Area", "0.1,5", "0.25,7"))
    np.testing.assert_allclose(peaks.retention_time, [6, 15])
    days = write("Time (h),Signal", *zip(24 * MINUTES, PEAK, strict=True))
    with pytest.raises(spectra.DataError, match="longer than a chromatogram"):
        spectra.read(days)
    assert spectra.read(days, axis_unit="h").time[-1] == pytest.approx(24 * 60 * MINUTES[-1])


@pytest.mark.parametrize("separator", ["\t", ";"])
def test_thousands_far_down_a_spectrum_are_not_taken_for_decimals(write, separator):
    counts = np.random.default_rng(0).poisson(50 + 9000 * np.exp(-(((np.arange(2048) - 1500) / 9) ** 2)))
    cells = [f"{count:,}".replace(",", ".") for count in counts]
    path = write(["Channel", "Counts"], *enumerate(cells), separator=separator)
    with pytest.raises(spectra.DataError, match=r"input\.decimal"):
        spectra.read(path)
    np.testing.assert_array_equal(spectra.read(path, decimal=","), [counts])
    path = write(["Channel", "Counts"], *enumerate([*cells[:1400], 2.5, 7.25]), separator=separator)
    np.testing.assert_array_equal(spectra.read(path)[0, -2:], [2.5, 7.25])


@pytest.mark.parametrize(
    ("last", "fault"), [("2.5\t2O\t2.5\t9", "'2O' in column 'a'"), ("2.5\t2\t2.5\t9\t2.5\t7", "two columns for each")]
)
def test_peak_lists_side_by_side_lose_no_peak(write, last, fault):
    with pytest.raises(spectra.DataError, match=fault):
        spectra.read(write("a\tb", "time\tarea", "1.5\t10\t1.51\t12", last))


@pytest.mark.parametrize("units", [[], [["", "", "%", "ppm", "ppm", "", None]]])
def test_a_frame_reads_as_its_file_does(tmp_path, units):
    rows = [["007", "a", 1.5, 3, "<LOD", True, 4], ["1.10", None, np.nan, 40, "2.5", False, None]] * 2
    frame = pd.DataFrame(units + rows, columns=["ID", "site", "Fe", "Rb", "Sr", "burnt", "depth"]).set_index("ID")
    frame.astype({"depth": "Int64"}).to_csv(tmp_path / "t.csv")
    [expected] = read_source(str(tmp_path / "t.csv"), Input()).records
    [found] = source_of(frame.astype({"depth": "Int64"}), Input(separator=";", header=3)).records
    np.testing.assert_array_equal(found.values, [[1.5, 3, 0], [np.nan, 40, 2.5]] * 2)
    np.testing.assert_equal((found.meta, found.axis.coords), (expected.meta, expected.axis.coords))
