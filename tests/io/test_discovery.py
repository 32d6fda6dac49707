"""Nothing is pooled, doubled or dropped unsaid. All data are simulated."""

import tarfile

import pytest

import spectra
from spectra.io.discovery.source import read_source
from spectra.io.options import Input
from tests.io import writers
from tests.io.writers import COUNTS

ELEMENTS = writers.lines("Sample,Rb,Sr,Zr", "a,1,2,3", "b,4,5,7")


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, data in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(data)

    write({f"new/{name}.mca": writers.amptek(COUNTS + number) for number, name in enumerate("ab")})
    return write


@pytest.mark.parametrize(
    ("name", "data", "given"),
    [
        ("notes.txt", b"Tube warm.\n", "notes.txt"),
        ("new/run.gcd", b"\xd0\xcf\x11\xe0" + bytes(99), "new/run.gcd"),
        ("photos/a.jpg", b"\xff\xd8\xff\xe0\0\x10JFIF", "photos"),
    ],
)
def test_a_given_input_is_never_passed_over(write, name, data, given):
    write({name: data})
    with pytest.raises(spectra.DataError, match=given.rpartition("/")[2]):
        spectra.read(["new", given])
    assert given.rpartition("/")[2] in spectra.read(["new", given], skip_bad=True).skipped


def test_a_named_table_beside_spectra_is_a_mixture_unless_it_is_the_sheet(write):
    write({"t.csv": ELEMENTS})
    with pytest.raises(spectra.DataError, match=r"(?s)t\.csv.*--samples"):
        spectra.read(["new", "t.csv"])
    assert spectra.read(["new", "t.csv"], samples="t.csv").Zr.values.tolist() == [3, 7]


def test_a_named_report_beside_traces_is_not_passed_over(write):
    write({"a.ch": writers.ch(), "b.TX0": writers.totalchrom()})
    with pytest.raises(spectra.DataError, match=r"b\.TX0"):
        spectra.read(["a.ch", "b.TX0"])


def test_a_converted_archive_joins_other_exports_but_not_its_own(write, command):
    write({"old/c.mca": writers.amptek(COUNTS + 9)})
    command("convert", "old", "-o", "old/archive.h5")
    assert len(spectra.read(["old/archive.h5", "new"])) == 3
    assert "spectra convert" in spectra.read("old").notes
    with pytest.raises(spectra.DataError, match=r"already holds .*c\.mca"):
        spectra.read(["old/archive.h5", "old"], checksums=True)


def test_an_unread_format_is_called_that(write):
    write({"new/c.spc": bytes(99), "new/d.xyz": bytes(99), "new/p.jpg": bytes(99)})
    notes = spectra.read("new").notes
    assert "format that spectra does not read: c.spc, d.xyz." in notes
    assert "no measurements: p.jpg." in notes
    with pytest.raises(spectra.DataError, match=r"EDAX.*export it as EMSA"):
        spectra.read("new/c.spc")


@pytest.mark.parametrize("packing", ["", "xz"])
def test_a_tar_archive_is_not_its_first_member(write, packing):
    with tarfile.open("all.tar", f"w:{packing}") as archive:
        for name in ("a", "b"):
            archive.add(f"new/{name}.mca", f"a long folder name/{name}.mca")
    with pytest.raises(spectra.DataError, match="Unpack it first"):
        spectra.read("all.tar")


def test_detectors_are_named_only_where_they_differ(write):
    write({f"scan/{one}{n}.msa": writers.emsa(extra=[f"##DETECTOR_ID: {one}"]) for one in "AB" for n in range(2)})
    with pytest.raises(spectra.UsageError, match=r"0: detector A\n  1: detector B"):
        spectra.read("scan")
    assert spectra.read("scan", "B")["sample"].values.tolist() == ["B0", "B1"]
    assert spectra.read("scan/A*").signal == ""
    assert spectra.read("scan/A*", "detector A").signal == "detector A"


@pytest.mark.parametrize(("writer", "one", "other"), [("chromeleon_6", "FID1A", "FID2B"), ("totalchrom", "A", "B")])
def test_channels_are_not_pooled(write, writer, one, other):
    write({f"runs/{channel}.txt": getattr(writers, writer)(channel) for channel in (one, other)})
    with pytest.raises(spectra.UsageError, match="several signals"):
        spectra.read("runs")
    assert spectra.read("runs", 1)["sample"].item() == other


def test_vanta_readings_count_once_and_checks_not_at_all(write):
    noon = [("1C", 40, COUNTS), ("2", 40, COUNTS + 2), ("2", 14.99, COUNTS)]
    exports = {"a": writers.vanta(noon), "b": writers.vanta([*noon, ("3", 40, COUNTS + 3)])}
    exports["c"] = writers.vanta([("2", 40, COUNTS + 4)], "2021-03-05")
    write({f"day/{name}.csv": data for name, data in exports.items()})
    data = spectra.read("day", "40 kV")
    assert data["sample"].values.tolist() == ["2021-03-04 #2", "2021-03-04 #3", "2021-03-05 #2"]
    assert (data[:, 0] - COUNTS[0]).values.tolist() == [2, 3, 4]
    assert "1 calibration check" in data.notes and "1 reading that another export" in data.notes
    assert len(spectra.read("day/b.csv", "15 kV")) == 1


def test_a_vanta_export_in_another_language_is_refused(write):
    write({"beamspectra-1-2021-03-04-09-00-00.csv": writers.vanta().replace(b"Exposure Number", b"Belichtung")})
    with pytest.raises(spectra.DataError, match="English"):
        spectra.read("beamspectra*")


def test_an_itrax_scan_gives_its_steps_once(write):
    table, step = writers.EVERY["itrax.txt"](), writers.itrax()
    write(
        {"scan/result.txt": table, "scan/Results.txt": table.replace(b"\t5\t", b"\t8\t"), "scan/sumspectra.spe": step}
    )
    write({f"scan/XRF data/L00000{n}.spe": step for n in range(3)} | {"scan/XRF data/sumspectra.spe": step})
    data = spectra.read("scan")
    assert data.values.tolist() == [[8, 6, 1]]
    assert "XRF data" in data.notes and "result.txt" in data.notes
    assert len(spectra.read("scan/XRF data")) == 3


def test_a_table_of_elements_outranks_one_spectrum_but_not_two(write):
    write({"new/t.csv": ELEMENTS, "one/t.csv": ELEMENTS, "one/all.mca": writers.amptek()})
    assert spectra.read("new").shape == (2, 256)
    assert spectra.read("one").shape == (2, 3)
    assert "all.mca" in spectra.read("one").notes


def test_a_run_folder_lists_its_members(write, tmp_path):
    write({"a.D/FID1A.ch": writers.ch(), "a.D/run.log": b"x"})
    assert read_source(str(tmp_path / "a.D"), Input()).linked == [str(tmp_path / "a.D" / "FID1A.ch")]
