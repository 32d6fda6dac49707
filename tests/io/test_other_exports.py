"""Simulated values in the layouts of programs that have no reader of their own. Each is read rightly, or refused."""

import numpy as np
import pytest

import spectra

RNG = np.random.default_rng(0)
SAMPLES = ["S1", "S2", "S3", "S4", "S5", "S6"]
ELEMENTS = ["Ca", "Ti", "Fe", "Rb", "Sr"]
COMPOUNDS = ["Ethanol", "1-Propanol", "Ethyl acetate", "Limonene", "Linalool"]
TIMES = [1.52, 2.87, 3.41, 6.95, 8.13]
VALUES = (np.array([900, 40, 3000, 150, 420]) * RNG.lognormal(0, 0.2, (6, 5))).round(2)
MINUTES = np.arange(1500) / 300
TRACE = (5 + 90 * np.exp(-(((MINUTES - 2) / 0.02) ** 2)) + RNG.normal(0, 0.02, 1500)).round(3)
ENERGY = np.arange(1024) / 50
COUNTS = RNG.poisson(40 + 5000 * np.exp(-(((ENERGY - 6.4) / 0.1) ** 2)))
BY_SAMPLE = list(zip(SAMPLES, VALUES, strict=True))
PEAKS = list(zip(range(1, 6), TIMES, COMPOUNDS, VALUES[0], strict=True))
FEATURES = list(zip(range(1, 6), TIMES, COMPOUNDS, VALUES.T, strict=True))


def other():
    """A number that is no measurement."""
    return round(RNG.uniform(1, 99), 2)


def each(cells, values):
    return [cell for value in values for cell in cells(value)]


# Each gives the separator, the rows, and the values that they hold.
def clarity_result_table():
    head = "Signal No.|Signal Name|Peak No.|Reten. time [min]|Area [mV.s]|Height [mV]|Area [%]|Height [%]|W05 [min]"
    rows = [[1, "FID", n, time, area, other(), other(), other(), 0.05] for n, time, _, area in PEAKS]
    return "\t", [head, *rows, ["", "", "", "Total", VALUES[0].sum(), other(), 100, 100, ""]], VALUES[:1]


def chromatof_peak_table():
    rows = [[name, 60 * time, "Unknown", 73, 850, other(), area, "73:999 147:310"] for _, time, name, area in PEAKS]
    return ",", ["Name|R.T. (s)|Type|UniqueMass|Similarity|Quant S/N|Area|Spectra", *rows], VALUES[:1]


def xcalibur_peak_list():
    above = ["PEAK LIST", "S1.raw", "RT: 0.00 - 10.00", "Number of detected peaks: 5"]
    rows = [[time, time - 0.1, time + 0.1, area, other(), other(), other()] for _, time, _, area in PEAKS]
    return "\t", [*above, "Apex RT|Start RT|End RT|Area|%Area|Height|%Height", *rows], VALUES[:1]


def empower_peak_results():
    rows = [
        [sample, vial, 1, name, time, area, other(), other()]
        for vial, (sample, areas) in enumerate(BY_SAMPLE)
        for name, time, area in zip(COMPOUNDS, TIMES, areas, strict=True)
    ]
    return "\t", ["SampleName|Vial|Injection|Name|Retention Time|Area|% Area|Height", *rows], VALUES


def masshunter_quant_batch():
    groups = ["Sample", "", "", "", *each(lambda name: [f"{name} Results", "", ""], COMPOUNDS)]
    titles = ["Name", "Data File", "Type", "Acq. Date-Time", *["RT", "Resp.", "Final Conc."] * 5]
    rows = [
        [name, f"{name}.D", "Sample", "1/2/2024 9:00", *each(lambda value: [other(), other(), value], values)]
        for name, values in BY_SAMPLE
    ]
    return ",", [groups, titles, *rows], VALUES


def chromeleon_summary():
    above = [["No.", "Injection Name", *["Area"] * 5], ["", "", *["pA*min"] * 5], ["", "", *["FrontDetector"] * 5]]
    rows = [[n, name, *values] for n, (name, values) in enumerate(BY_SAMPLE, 1)]
    return "\t", [*above, ["", "", *COMPOUNDS], *rows], VALUES


def mzmine_features():
    titles = ["row ID", "row m/z", "row retention time", *(f"{name}.mzML Peak area" for name in SAMPLES), ""]
    return ",", [titles, *([n, other(), time, *areas, ""] for n, time, _, areas in FEATURES)], VALUES


def msdial_alignment():
    above = [[*[""] * 5, key, *[cell] * 6] for key, cell in [("Class", "A"), ("File type", "Sample"), ("Batch ID", 1)]]
    titles = ["Alignment ID", "Average Rt(min)", "Quant mass", "Metabolite name", "Fill %", "Dot product", *SAMPLES]
    rows = [[n, time, other(), name, 1, other(), *areas] for n, time, name, areas in FEATURES]
    return "\t", [*above, titles, *rows], VALUES


def progenesis_measurements():
    above = [["", "", "", "Normalised abundance", *[""] * 5, "Raw abundance", *[""] * 5], ["", "", "", *["A"] * 12]]
    rows = [[f"{time}_{other()}m/z", other(), time, *areas, *(2 * areas)] for _, time, _, areas in FEATURES]
    return ",", [*above, ["Compound", "m/z", "Retention time (min)", *SAMPLES, *SAMPLES], *rows], VALUES


def xcms_features():
    titles = ["", "mzmed", "mzmin", "mzmax", "rtmed", "rtmin", "rtmax", "npeaks", *SAMPLES]
    rows = [[f"FT{n}", 90 + n, 89 + n, 91 + n, time, time - 1, time + 1, 6, *areas] for n, time, _, areas in FEATURES]
    return ",", [titles, *rows], VALUES


def metaboanalyst_in_columns():
    rows = [[name, *areas] for _, _, name, areas in FEATURES]
    return ",", [["Sample", *SAMPLES], ["Label", 0, 0, 0, 1, 1, 1], *rows], VALUES


def sciaps_results():
    titles = ["Date", "Test #", "Sample ID", "Mode", "Beam 1 Time", "Match Score"]
    titles += each(lambda name: [f"{name} (ppm)", f"{name} +/-"], ELEMENTS)
    rows = [
        ["2024-01-02", n, name, "Soil", 30, other(), *each(lambda value: [value, other()], values)]
        for n, (name, values) in enumerate(BY_SAMPLE)
    ]
    return ",", [titles, *rows], VALUES


def shimadzu_edx_report():
    above = ["Sample Name|S1", "Meas. Date|2024-01-02", "Collimator|10", "", "Quantitative Result"]
    rows = [
        [name, value, "ppm", other(), "Quan-FP", f"{name}Ka", other()]
        for name, value in zip(ELEMENTS, VALUES[0], strict=True)
    ]
    return ",", [*above, "Analyte|Result|Unit|3-sigma|Proc.-Calc.|Line|Int.(cps/uA)", *rows], VALUES[:1]


def rigaku_fp_result():
    rows = [
        [n, name, value, "mass%", other(), other(), other()]
        for n, name, value in zip(range(5), ELEMENTS, VALUES[0], strict=True)
    ]
    return ",", ["No.|Component|Result|Unit|Stat. Err.|LLD|LLQ", *rows], VALUES[:1]


def xepos_results():
    rows = [
        [z, name, word, other(), value, other()]
        for z, name, word, value in zip(
            [20, 22, 26, 37, 38],
            ELEMENTS,
            ["Calcium", "Titanium", "Iron", "Rubidium", "Strontium"],
            VALUES[0],
            strict=True,
        )
    ]
    return ";", ["Z|Symbol|Element|Norm. Int.|Concentration|Abs. Error", *rows], VALUES[:1]


def esprit_results():
    rows = [[name, *values] for name, values in BY_SAMPLE]
    below = [["Mean value:", *VALUES.mean(0)], ["Sigma:", *VALUES.std(0)], ["Sigma mean:", *VALUES.std(0) / 2]]
    return "\t", ["Mass percent (%)", "", ["Spectrum", *ELEMENTS], ["-" * 40], *rows, ["-" * 40], *below], VALUES


def aztec_summary():
    rows = [[name, *values] for name, values in zip(ELEMENTS, VALUES.T, strict=True)]
    titles = ["Spectrum Label", *(f"Spectrum {n}" for n in range(1, 7))]
    statistics = [["Statistics", *ELEMENTS], ["Max", *VALUES.max(0)], ["Min", *VALUES.min(0)]]
    return "\t", ["Result Type|Weight %", "", titles, *rows, ["Total", *VALUES.sum(1)], "", *statistics], VALUES


def pymca_batch_fit():
    titles = ["File", *each(lambda name: [f"{name}-K", f"s({name}-K)"], ELEMENTS), "chisq"]
    rows = [[f"{name}.mca", *each(lambda value: [value, other()], values), other()] for name, values in BY_SAMPLE]
    return " ", [titles, *rows], VALUES


def icp_ms_batch():
    masses = [f"{mass} {name} [ He ]" for mass, name in zip([44, 47, 56, 85, 88], ELEMENTS, strict=True)]
    groups = ["Sample", "", "", *each(lambda name: [name, "", ""], masses)]
    titles = ["Data File", "Sample Name", "Total Dil.", *["Conc. [ ppb ]", "Conc. RSD", "CPS"] * 5]
    rows = [
        [f"{name}.d", name, 10, *each(lambda value: [value, other(), other()], values)] for name, values in BY_SAMPLE
    ]
    return ",", [groups, titles, *rows], VALUES


def icp_oes_list():
    rows = [
        [sample, "Sample", f"{name} {200 + 31 * place}.204", value, "mg/L", other(), other()]
        for sample, values in BY_SAMPLE
        for place, (name, value) in enumerate(zip(ELEMENTS, values, strict=True))
    ]
    return ",", ["Label|Type|Element Label|Concentration|Unit|Intensity|Concentration % RSD", *rows], VALUES


def geotek_core_log():
    titles = ["SB DEPTH", "SECT NUM", "SECT DEPTH", "Mag. Susc.", *each(lambda name: [name, f"{name}-Error"], ELEMENTS)]
    rows = [[n / 100, 1, n, other(), *each(lambda value: [value, other()], values)] for n, values in enumerate(VALUES)]
    return "\t", ["Geotek MSCL Version 7.9", "", titles, ["m", "", "cm", "SI", *["ppm"] * 10], *rows], VALUES


def micro_gc_log():
    gases = ["H2", "O2", "N2", "CH4", "CO2"]
    rows = [
        [f"2024-01-02 09:0{n}", name, n + 1, *values, values.sum(), other()]
        for n, (name, values) in enumerate(BY_SAMPLE)
    ]
    return ";", [["Timestamp", "Sample", "Stream", *gases, "Unnormalized total", "Heating value"], *rows], VALUES


def empower_trace():
    above = ['"SampleName"|"Channel"|"Injection Volume"', '"S1"|"FID"|"1.00"']
    return "\t", [*above, *zip(MINUTES, TRACE, strict=True)], [TRACE]


def trace_with_oven_and_pressure():
    rows = zip(60 * MINUTES, 40 + 10 * MINUTES, 100 + TRACE[::-1] / 100, TRACE, strict=True)
    return ",", ["Time [s]|Oven [°C]|Inlet [kPa]|Detector [mV]", *rows], [TRACE]


def spectrum_with_regions():
    above = ["Live Time|60", "Real Time|62", "Channels|1024", "Gain|0.02", ""]
    rows = zip(range(1024), 1000 * ENERGY, COUNTS, (abs(ENERGY - 6.4) < 0.3).astype(int), strict=True)
    return ",", [*above, "Channel#|Energy (eV)|Counts|ROI", *rows], [COUNTS]


LAYOUTS = [
    clarity_result_table, chromatof_peak_table, xcalibur_peak_list, empower_peak_results, masshunter_quant_batch,
    chromeleon_summary, mzmine_features, msdial_alignment, progenesis_measurements, xcms_features,
    metaboanalyst_in_columns, sciaps_results, shimadzu_edx_report, rigaku_fp_result, xepos_results, esprit_results,
    aztec_summary, pymca_batch_fit, icp_ms_batch, icp_oes_list, geotek_core_log, micro_gc_log, empower_trace,
    trace_with_oven_and_pressure, spectrum_with_regions,
]  # fmt: skip


REFUSED = {progenesis_measurements: "samples stand twice"}


def write(path, layout):
    RNG.bit_generator.state = np.random.default_rng(0).bit_generator.state  # whichever tests ran before
    separator, rows, expected = layout()
    cells = (row.split("|") if isinstance(row, str) else map(str, row) for row in rows)
    path.write_text("".join(separator.join(row) + "\n" for row in cells), encoding="utf-8")
    return expected


@pytest.mark.parametrize("layout", LAYOUTS)
def test_right_or_refused(tmp_path, layout):
    expected = write(tmp_path / "S1.csv", layout)
    if layout in REFUSED:
        with pytest.raises(spectra.DataError, match=REFUSED[layout]):
            spectra.read(tmp_path / "S1.csv")
    else:
        data = spectra.read(tmp_path / "S1.csv")
        np.testing.assert_array_equal(data, expected)
        assert len(data) > 1 or data.sample.item() == "S1"


@pytest.mark.parametrize("helpers", [["Purity", "Highest"], ["Treated", "Treated"]])
def test_a_refusal_names_even_the_helper_that_follows_the_samples(tmp_path, helpers):
    def layout():
        first = [other() if helpers[0] == "Purity" else areas.mean() for *_, areas in FEATURES]
        rows = [[name, one, areas.max(), *areas] for one, (_, _, name, areas) in zip(first, FEATURES, strict=True)]
        return ",", [["Compound", *helpers, *SAMPLES], *rows], VALUES

    expected = write(tmp_path / "a.csv", layout)
    with pytest.raises(spectra.DataError, match=f"but {', '.join(dict.fromkeys(helpers))} may not be samples"):
        spectra.read(tmp_path / "a.csv")
    data = spectra.read(tmp_path / "a.csv", layout="columns", labels=helpers)
    np.testing.assert_array_equal(data, expected)
    assert (data.sample.values.tolist(), data["variable"].values.tolist()) == (SAMPLES, COMPOUNDS)
