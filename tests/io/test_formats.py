import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spectra
from spectra.io import archives
from spectra.io.formats.gc import jcamp
from spectra.io.formats.xrf import amptek
from spectra.io.text import decode, number, numbers, timestamp
from tests.io import writers
from tests.io.writers import COUNTS, EVERY, GAIN, LIVE, MINUTES, OFFSET, RAW, SPECTRA, TABLES, TRACES

WITHOUT_LENGTH = {"energy.csv", "time.csv", "CHROMTAB.CSV", "masshunter.csv"}  # no count or end mark
RESAVED = ["a.rtx", "vanta.csv", "chromeleon6.txt", "masshunter.csv", "peaks.CSV", "unknowns.csv", "a.TX0"]


@pytest.fixture
def read(tmp_path):
    def read(name, data, **options):
        (tmp_path / name).write_bytes(data)
        return spectra.read(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("name", SPECTRA)
def test_spectrum_round_trip(read, name):
    data = read(name, SPECTRA[name]())
    np.testing.assert_array_equal(data, [COUNTS])
    offset = 0 if name in ("24.pdz", "s1pxrf.csv") else OFFSET
    np.testing.assert_allclose(data.energy, offset + GAIN * np.arange(256), atol=1e-9)
    assert data.energy.units == "keV"
    assert name == "energy.csv" or data.live_time.item() == LIVE


@pytest.mark.parametrize("name", TRACES)
def test_trace_round_trip(read, name):
    writer, factor = TRACES[name]
    data = read(name, writer())
    np.testing.assert_array_equal(data, [RAW * factor])
    np.testing.assert_allclose(data.time, MINUTES, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "variables", "values"),
    [
        ("Report.TXT", ["ethanol", "4.06 min"], [[45713.7, 955.59546]]),
        ("peaks.CSV", ["4.14 min", "6.55 min"], [[171986.51, 9863.89]]),
        ("unknowns.csv", ["2,3-Butanedione", "Pinene"], [[155.25, 2083.75], [282.5, 0]]),
        ("a.TX0", ["ethanol", "9.39 min"], [[3843.6, 1281.2]]),
        ("table.csv", ["Fe", "Rb"], [[1.5, 0], [2.5, 12], [np.nan, 14]]),
        ("Results.csv", ["Fe", "Cu"], [[1.5, np.nan], [np.nan, 0]]),
        ("panalytical.txt", ["Fe"], [[1.5], [2.5]]),
        ("itrax.txt", ["Fe", "Ca", "K"], [[5, 6, 1]]),
        ("lists.txt", ["1.50 min", "2.50 min"], [[10, 20], [12, 0]]),
    ],
)
def test_table_round_trip(read, name, variables, values):
    data = read(name, TABLES[name]())
    assert list(data["variable"].values) == variables
    np.testing.assert_array_equal(data, values)


@pytest.mark.parametrize("name", EVERY)
@given(data=st.data())
def test_damage_gives_our_error_or_a_valid_read(read, name, data):
    """Any other exception fails it, for nothing between a reader and here turns one into ours."""
    damaged = bytearray(EVERY[name]())
    places = st.integers(0, len(damaged) - 1) | st.integers(0, min(len(damaged), 320) - 1)
    octets = st.binary(min_size=1, max_size=1) | st.sampled_from([b"", b"\n", b",", b"\t", b" ", b'"', b"9999999999"])
    for place, new in data.draw(st.lists(st.tuples(places, octets), max_size=4)):
        damaged[place : place + 1] = new
    try:
        result = read(name, bytes(damaged[: data.draw(places | st.none())]))
    except spectra.DataError as error:
        assert name in str(error)
    except spectra.UsageError as error:  # the damage made two signals of one
        assert "several signals" in str(error)
    else:
        assert result.ndim == 2


@pytest.mark.parametrize("fault", [IndexError, ValueError, OSError])
def test_our_own_fault_is_not_blamed_on_the_file(read, monkeypatch, fault):
    def faulty(*_):
        raise fault("ours")

    monkeypatch.setattr(amptek, "numbers", faulty)
    with pytest.raises(fault, match=r"^ours$"):
        read("a.mca", writers.amptek(), skip_bad=True)


@pytest.mark.parametrize(
    ("text", "value"),
    [("12,5", 12.5), ("12,500", 12.5), ("1,052.25", 1052.25), ("1.052,25", 1052.25), ("1,9e+06", 1.9e6)],
)
def test_a_headers_number_in_any_locale(text, value):
    assert number(text.encode()) == value


@pytest.mark.parametrize("name", sorted({*SPECTRA, *TRACES} - WITHOUT_LENGTH))
@pytest.mark.parametrize("lost", [0, 200, 1.0])
def test_cut_short_is_an_error_that_names_the_file(read, name, lost):
    whole = EVERY[name]()
    kept = {0: len(whole) // 2, 200: len(whole) - 200, 1.0: 0}[lost]
    with pytest.raises(spectra.DataError, match=name):
        read(name, whole[:kept])


def test_a_wrong_count_in_a_ch_header_does_not_shorten_the_trace(read):
    data = bytearray(writers.ch())
    data[0x119] = 7
    assert read("a.ch", bytes(data)).size == 300


def test_unknown_ch_version_is_refused(read):
    with pytest.raises(spectra.DataError, match="version 199"):
        read("a.ch", b"\x03199" + writers.ch()[4:])


@pytest.mark.parametrize("data", [writers.andi(interval=0), writers.ezchrom(rate=0)])
def test_a_missing_sampling_rate_is_an_error(read, data):
    with pytest.raises(spectra.DataError, match="times are unknown"):
        read("run.dat", data)


def test_rates_and_time_units_give_one_peak(tmp_path):
    for name, rate, per_second, unit in [("a.cdf", 5, 1 / 60, "Minutes"), ("b.cdf", 20, 1, "seconds")]:
        minutes = np.arange(600 * rate) / rate / 60
        (tmp_path / name).write_bytes(writers.andi(np.exp(-(((minutes - 5) / 0.03) ** 2)), per_second / rate, unit))
    data = spectra.read(tmp_path)
    assert data.time[data.values.argmax(axis=1)].values == pytest.approx([5, 5], abs=0.002)
    assert data.integrate("time").values == pytest.approx([0.03 * np.sqrt(np.pi)] * 2, rel=1e-6)
    assert "resampled" in data.notes


@pytest.mark.parametrize("writer", [writers.amptek, writers.emsa])
def test_live_time_with_a_decimal_comma(read, writer):
    data = read("a.txt", writer(live="12,5"))
    assert (data.live_time.item(), data.real_time.item()) == (12.5, 15)


def test_what_a_file_does_not_say_stays_unknown(read):
    assert np.isnan(read("a.msa", writers.emsa()).voltage.item())
    assert read("a.mca", writers.amptek(gain=0)).dims == ("sample", "channel")
    calibrated = read("a.mca", writers.amptek(gain=0), calibration={"gain": 0.02, "offset": 0.1})
    assert calibrated.energy[10] == pytest.approx(0.3)


def test_summed_elements_keep_their_rate(read):
    flat = np.full(256, 4)
    data = writers.gsecars(live=(1, 0.5), columns=(flat, flat // 2))
    rates = [
        (one.sum() / one.live_time).item() for one in (read("a.mca", data, signal=s) for s in (0, "element 2", "sum"))
    ]
    assert rates == pytest.approx([1024] * 3)


def test_emsa_with_a_column_for_each_detector(read):
    head = ["#FORMAT : EMSA/MAS", "#NPOINTS : 256", "#NCOLUMNS : 2", "#XUNITS : eV", "#DATATYPE : YY"]
    keys = ["#XPERCHAN : 10.0, 10.5   eV per channel", "#LIVETIME : 9, 8", "#SPECTRUM :"]
    data = writers.lines(head, keys, (f"{count}, {2 * count}" for count in COUNTS))
    second, both = read("a.msa", data, signal=1), read("a.msa", data, signal="sum")
    np.testing.assert_array_equal(second, [2 * COUNTS])
    assert (second.gain.item(), second.live_time.item()) == (0.0105, 8)
    assert (both.sum().item(), both.live_time.item()) == pytest.approx((3 * COUNTS.sum(), 17))


def test_every_run_of_a_shimadzu_batch_is_kept(read):
    batch = writers.shimadzu_ms("pot 1", 10) + writers.shimadzu_ms("pot 2", 20)
    assert read("batch.txt", batch).sample.values.tolist() == ["pot 1", "pot 2"]
    peaks = read("batch.txt", batch, signal="peaks")
    assert peaks.sel(variable="C16, ester").values.tolist() == [10, 20]


def test_every_block_of_a_jcamp_file_is_kept(read):
    linked = writers.lines("##TITLE= both") + writers.jcamp_trace(title="a") + writers.jcamp_trace("pairs", "b")
    assert read("a.jdx", linked).sample.values.tolist() == ["a", "b"]


@given(st.lists(st.integers(-3, 3) | st.integers(-(10**12), 10**12), min_size=2), st.integers(1, 30))
def test_packed_jcamp_rows_unpack(values, width):
    rows = (row.partition("$")[0] for row in writers.packed_rows(values, width))
    assert jcamp.unpack_rows("\n".join(rows)).tolist() == values


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [(b"SECONDS", b"1/CM", "not a time"), (b"\n20E", b"\n20F", "check"), (b"\n0E", b"\n0As9999999E", "points")],
)
def test_faulty_jcamp_is_refused(read, old, new, cause):
    with pytest.raises(spectra.DataError, match=cause):
        read("a.jdx", writers.jcamp_trace().replace(old, new))


@pytest.mark.parametrize("name", ["a.mca", "a.msa", "a.spe", "a.mps", "shimadzu.txt", "a.asc", "time.csv", *RESAVED])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\r\n", "\r").encode(),
        lambda text: text.replace("\r\n", "\n\n").encode(),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_saved_another_way(read, name, change):
    clean = EVERY[name]()
    np.testing.assert_array_equal(read("other.txt", change(clean.decode("latin-1"))), read(name, clean))


@pytest.mark.parametrize("name", [*RESAVED[1:], "peaksimple.ASC"])
def test_a_title_does_not_hide_the_format(read, name):
    clean = EVERY[name]().removeprefix(b"\xef\xbb\xbf")
    np.testing.assert_array_equal(read("a.txt", b"Batch of Tuesday\r\n\r\n" + clean), read("b.txt", clean))


def test_chromeleon_text_saved_by_a_spreadsheet(read):
    np.testing.assert_array_equal(read("a.csv", writers.chromeleon_6().replace(b"\t", b";")), [RAW])


def test_a_peak_without_a_time_is_not_dropped_unsaid(read):
    with pytest.raises(spectra.DataError, match="NaN"):
        read("a.csv", writers.masshunter_peaks().replace(b"4.138", b"NaN"))


def test_a_decompression_bomb_is_refused(read, monkeypatch):
    monkeypatch.setattr(archives, "MOST_UNPACKED", 2**25)
    with pytest.raises(spectra.DataError, match="limit"):
        read("a.csv.gz", gzip.compress(b"1,2\n" * 2**24, 1))


@given(
    st.lists(st.floats(-1e30, 1e30) | st.integers(-(10**12), 10**12), min_size=1),
    st.sampled_from([" ", ",", "\r\n", ";\t"]),
)
def test_scanner_agrees_with_float(values, separator):
    text = separator.join(map(repr, values)).encode()
    np.testing.assert_allclose(numbers(text), values, rtol=1e-15, atol=1e-280)


@given(st.text("aZ1 ,.-°µ−№ü±α", min_size=1), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_text_is_never_garbled(text, encoding):
    assert decode(text.encode(encoding)) == text


@given(st.binary(), st.sampled_from([b"", b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf"]))
def test_any_bytes_become_text(data, mark):
    assert isinstance(decode(mark + data).encode(), bytes)


@pytest.mark.parametrize("end", ["\r", "\n"])
def test_windows_text_keeps_its_letters(end):
    assert decode(f"25 µV{end}Müller – €".encode("cp1252")) == f"25 µV{end}Müller – €"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("13-Jan-15, 11:16:49", "2015-01-13T11:16:49"),
        ("8/28/95 2:09:31 PM", "1995-08-28T14:09:31"),
        ("10.5.2017 13:4:6", "2017-05-10T13:04:06"),
        ("1.2.2021 15:11", "2021-02-01T15:11:00"),
        ("2023-08-12T04:45:48.79+02:00", "2023-08-12T04:45:48"),
        ("01/02/2024 13:48", "01/02/2024 13:48"),
    ],
)
def test_dates(text, expected):
    assert timestamp(text) == expected
