"""What the formats' descriptions allow, beyond the usual file. All data are simulated."""

from base64 import b64encode

import numpy as np
import pytest
import xarray as xr

import spectra
from tests.io import writers
from tests.io.writers import COUNTS, GAIN, LIVE, MINUTES, OFFSET, RAW

ENERGY = OFFSET + GAIN * np.arange(256)


@pytest.fixture
def read(tmp_path):
    def read(data, **options):
        (tmp_path / "a.dat").write_bytes(data)
        return spectra.read(tmp_path / "a.dat", **options)

    return read


@pytest.mark.parametrize(
    ("units", "key"),
    [(b"Energy (eV)", b"#XPERCHAN"), (b"EV", b"#XPERCHAN"), (b"eV/channel", b"#XPERCHAN"), (b"", b"#XPERCHAN -eV")],
)
def test_emsa_units_however_written(read, units, key):
    data = writers.emsa().replace(b"#XUNITS : eV", b"#XUNITS : " + units).replace(b"#XPERCHAN", key)
    np.testing.assert_allclose(read(data).energy, ENERGY)


def test_emsa_without_units_is_not_rescaled_by_its_size(read):
    data = writers.emsa().replace(b"#XUNITS : eV", b"#XUNITS :")
    with pytest.raises(spectra.DataError, match="axis_unit"):
        read(data)
    np.testing.assert_allclose(read(data, axis_unit="eV").energy, ENERGY)


def test_emsa_times_in_milliseconds(read):
    data = read(writers.emsa(live=1000 * LIVE).replace(b"#LIVETIME  -s", b"#LIVETIME -ms"))
    assert (data.live_time.item(), data.real_time.item()) == (LIVE, 15)


@pytest.mark.parametrize(("unit", "per_kev"), [("eV", 1000), ("keV", 1), ("MeV", 0.001)])
def test_calibrations_in_any_unit(read, unit, per_kev):
    pairs = (f"{channel} {ENERGY[channel] * per_kev}" for channel in (50, 200))
    amptek = [
        "<<PMCA SPECTRUM>>",
        "<<CALIBRATION>>",
        f"LABEL - Energy ({unit})",
        *pairs,
        "<<DATA>>",
        *COUNTS,
        "<<END>>",
    ]
    ortec = ["$DATA:", "0 255", *COUNTS, "$MCA_CAL:", "3", f"{OFFSET * per_kev} {GAIN * per_kev} 0 {unit}"]
    for parts in (amptek, ortec):
        np.testing.assert_allclose(read(writers.lines(parts)).energy, ENERGY, atol=1e-9)


def jcamp(rows, date="24/03/15"):
    head = ["##TITLE=t", f"##DATE={date}", "##XUNITS=SECONDS", "##FIRSTX=0", "##LASTX=2", "##XYDATA=(X++(Y..Y))"]
    return writers.lines(head, rows, "##END=")


@pytest.mark.parametrize(
    ("rows", "values"),
    [
        ("0 1.5E+002 2.5e-001 3E2", [150, 0.25, 300]),
        ("0+15-25+35", [15, -25, 35]),
        ("0E12E13e4", [512, 513, -54]),
        (["0E1", "1E2", "2E3"], [51, 52, 53]),
    ],
)
def test_jcamp_tells_exponents_from_packed_digits(read, rows, values):
    assert read(jcamp(rows)).values.tolist() == [values]


def test_a_missing_jcamp_value_does_not_shift_the_others(read):
    with pytest.raises(spectra.DataError, match="missing"):
        read(jcamp("0 1 ? 3"))


@pytest.mark.parametrize(("date", "day"), [("05/03/04", "2005-03-04"), ("95/11/02", "1995-11-02")])
def test_jcamp_dates_open_with_the_year(read, date, day):
    assert read(jcamp("0 1 2 3", date)).date.item() == day


def term(accession, value="", unit=""):
    return f'<cvParam accession="MS:{accession}" value="{value}" unitAccession="{unit}"/>'


def mzml_scans(unit, per_minute):
    """Full scans without a stored total, between scans of fragments, and a stored TIC of both."""
    group = f'<referenceableParamGroup id="g">{term(1000523)}{term(1000515)}</referenceableParamGroup>'
    binary = b64encode(np.array([400.0, 600.0]).tobytes()).decode()
    ions = f'<binaryDataArray><referenceableParamGroupRef ref="g"/><binary>{binary}</binary></binaryDataArray>'
    scans = "".join(
        f"<spectrum>{term(1000511, 1 + n % 2)}{term(1000285, 7) if n % 2 else ions}"
        f"<scan>{term(1000016, n * per_minute, unit)}</scan></spectrum>"
        for n in range(5)
    )
    lists = (
        f"<referenceableParamGroupList>{group}</referenceableParamGroupList><run><spectrumList>{scans}</spectrumList>"
    )
    return writers.mzml().replace(b"<run>", lists.encode())


@pytest.mark.parametrize(("unit", "per_minute"), [("UO:0000028", 60_000), ("UO:0000010", 60), ("UO:0000032", 1 / 60)])
def test_mzml_gives_the_full_scans_in_minutes(read, unit, per_minute):
    data = read(mzml_scans(unit, per_minute))
    assert data.values.tolist() == [[1000] * 3]
    np.testing.assert_allclose(data.time, [0, 2, 4])


def test_mzml_times_need_a_unit(read):
    with pytest.raises(spectra.DataError, match="axis_unit"):
        read(mzml_scans("", 60))
    assert read(mzml_scans("", 60), axis_unit="s").time[-1] == 4


def test_andi_as_netcdf_4(tmp_path):
    variables = {"ordinate_values": ("point", RAW / 2), "actual_sampling_interval": 0.2, "actual_delay_time": -9999.0}
    peaks = {"peak_retention_time": [24.0], "peak_area": [5.0], "peak_name": ["ethanol"]}
    run = xr.Dataset(variables | {name: ("peak", one) for name, one in peaks.items()}, attrs={"detector_unit": "µV"})
    packing = {"ordinate_values": {"dtype": "i4", "scale_factor": 0.5, "_FillValue": -1}}
    run.to_netcdf(tmp_path / "a.cdf", engine="h5netcdf", encoding=packing)
    data = spectra.read(tmp_path / "a.cdf")
    np.testing.assert_array_equal(data, [RAW / 2])
    np.testing.assert_allclose(data.time, MINUTES)
    assert data.units == "µV"
    assert spectra.read(tmp_path / "a.cdf", "peaks").sel(variable="ethanol") == 5


@pytest.mark.parametrize(
    ("writer", "date"), [("peaksimple", "2021-09-02T13:19:30"), ("chromeleon_6", "2023-03-02T03:23:54")]
)
def test_vendors_dates(read, writer, date):
    assert read(getattr(writers, writer)()).date.item() == date


def test_an_artax_project_is_many_samples_in_groups(read):
    data = read(writers.rtx([("Red", "a"), ("Black", "b")]))
    assert (data["sample"].values.tolist(), data.group.values.tolist()) == (["a", "b"], ["Red", "Black"])
    assert data.project_folder[1] == "Cañada/Black"


def test_masshunter_traces_are_samples_by_run_and_signals_by_title(read):
    both = writers.masshunter_traces(["oil 1", "oil 2"]) + writers.masshunter_traces(
        ["oil 1"], "+EI EIC(93.0, 68.0) Scan"
    )
    assert read(both, signal="TIC", skip_bad=True)["sample"].values.tolist() == ["oil 1", "oil 2"]
    with pytest.raises(spectra.UsageError, match="EIC"):
        read(both)


def test_a_mass_spectrum_is_no_trace(read):
    with pytest.raises(spectra.DataError, match="not a time"):
        read(writers.masshunter_traces().replace(b"Minutes", b"Thomsons"))


def test_a_totalchrom_table_must_be_closed(read):
    with pytest.raises(spectra.DataError, match="cut short"):
        read(writers.totalchrom().partition(b'2,"9,386"')[0])
