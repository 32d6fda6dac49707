"""One simulated table, written in any layout and dialect, gives the same values back or our error."""

import csv

import numpy as np
import pandas as pd
from hypothesis import event, given, settings
from hypothesis import strategies as st
from xlsxwriter import Workbook

import spectra

ELEMENTS = ["K", "Ca", "Ti", "Fe", "Rb", "Sr", "Y", "Sn", "SiO2"]
COMPOUNDS = ["Ethanol", "2,3-butanedione", "1,2,4-Trimethylbenzene", "n-C25", "11,15-DiMeC27", "DMS", "Acetic acid"]
SETTINGS = ["Live time (s)", "TubeVoltage-kV", "Dilution factor", "Injection volume", "Vial", "X Position-mm"]
NOTES = ["", "rerun, twice", "2,5 ml; cloudy", 'the "good" one', "1.5"]
ABOVE = [[], [["Results of 2.3.2024"], []], [["Operator", "A. N."], ["Flow", 1.5], ["Version", 2]]]


def some(choices, least=0):
    return st.lists(st.sampled_from(choices), min_size=least, max_size=5, unique=True)


@st.composite
def tables(draw):
    """The true values, and the rows of a file that holds them."""
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    names = draw(some(ELEMENTS, 3) | some(COMPOUNDS, 3))
    prefix = draw(st.sampled_from(["s", "Lot 1,", "2024-", "1."]))
    samples = [f"{prefix}{number + 1}" for number in range(draw(st.integers(2, 9)))]
    sizes = 10 ** rng.uniform(0, 4, len(names)) * rng.lognormal(0, 0.2, (len(samples), len(names)))
    truth = pd.DataFrame(sizes.round(draw(st.integers(0, 4))) + 1, samples, names).round(4)
    unit = draw(st.sampled_from(["none", "title", "line", "cell"]))
    error = draw(st.sampled_from([None, "{} Error", "{} +/-", "{} SD"]))
    layout = draw(st.sampled_from(["rows", "columns", "long"]))

    table = truth.map(lambda value: (value, "ppm")) if unit == "cell" else truth.copy()
    if layout == "long":
        table = table.rename_axis("Sample").reset_index().melt("Sample", var_name="Analyte", value_name="Amount")
        table = table.assign(Error=0.25) if error else table
        table = table.rename(columns={"Amount": "Amount (ppm)"}) if unit == "title" else table
    else:
        table = table.rename(columns="{} (ppm)".format) if unit == "title" else table
        table = table.assign(**{error.format(name): 0.25 for name in names}) if error else table
    for setting in draw(some(SETTINGS)):
        table[setting] = rng.uniform(1, 60, len(table)).round(1)
    if draw(st.booleans()):
        table["Remark"] = rng.choice(NOTES, len(table))
    if layout != "long":
        table = table[draw(st.permutations(list(table)))]
        corner = draw(st.sampled_from(["Sample", "Name", ""] + ["Analyte"] * (layout == "columns")))
        table = (table.T if layout == "columns" else table).rename_axis(corner).reset_index()
    units = [["ppm" if title in (*names, "Amount") else "" for title in table]] * (unit == "line")
    return truth, [*draw(st.sampled_from(ABOVE)), list(table), *units, *table.to_numpy().tolist()]


def spelt(cell, mark, grouped):
    if isinstance(cell, tuple):
        return f"{spelt(cell[0], mark, grouped)} {cell[1]}"
    if not isinstance(cell, float):
        return cell
    text = (f"{cell:,}" if grouped else str(cell)).removesuffix(".0")
    return text.translate(str.maketrans(".,", ",.")) if mark == "," else text


def save(folder, rows, separator, mark, grouped):
    if separator == "workbook":
        with Workbook(folder / "t.xlsx") as book:
            sheet = book.add_worksheet()
            for line, row in enumerate(rows):
                sheet.write_row(line, 0, [spelt(one, mark, grouped) if isinstance(one, tuple) else one for one in row])
        return folder / "t.xlsx"
    with (folder / "t.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([spelt(cell, mark, grouped) for cell in row] for row in rows)
    return folder / "t.csv"


def test_the_same_values_or_our_error(tmp_path):
    outcomes = []

    @settings(max_examples=200)
    @given(tables(), st.sampled_from([*",;\t|", "workbook"]), st.sampled_from(".,"), st.booleans())
    def check(table, separator, mark, grouped):
        truth, rows = table
        # Only a fraction, or a smaller number in its column, tells 1.234 (between semicolons, 1,234) from a decimal.
        is_mixed = ((truth < 1000).any() & (truth >= 1000).any()).any() and (truth < 1000).any(axis=1).all()
        is_told = (truth % 1).any(axis=None) or (is_mixed and separator != ",")
        grouped &= bool(is_told) or (mark == "." and separator != ";")
        try:
            data = spectra.read(save(tmp_path, rows, separator, mark, grouped))
        except spectra.SpectraError as error:
            event(str(error).partition(": ")[2][:30])
            outcomes.append(False)
            return
        found = data.to_pandas().rename(columns=lambda title: title.removesuffix(" (ppm)"))
        assert (list(found.index), sorted(found)) == (list(truth.index), sorted(truth))
        np.testing.assert_allclose(found[list(truth)], truth, rtol=1e-12)
        outcomes.append(True)

    check()
    assert np.mean(outcomes) > 0.8  # refusing everything would be no reading
