"""Reading batches of files, beside the fastest library that reads them rightly."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from struct import pack_into, unpack_from
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from timing import SHARED, WORK, best, command, compare, heading, row

import spectra

SIMULATED_VANTA = "simulated-vanta.csv"  # no real export has an open licence
TRIAL, MOST_FILES, SECONDS = 20, 2000, 0.5  # a trial sizes each batch, so that its slower reader takes about that long


def peers() -> dict[str, tuple[str, Callable[[str], Any]]]:
    """By example file. Where no library reads a format, pandas is told where its numbers are."""
    import mcareader
    import rainbow
    from pdz_tool import PDZTool
    from PyMca5.PyMcaIO import specfilewrapper
    from pymzml.run import Reader
    from rainbow.agilent import chemstation
    from rsciio import msa
    from scipy.io import netcdf_file

    def pymca(path: str) -> Any:
        return specfilewrapper.Specfile(path)[0].mca(1)

    def tic(path: str) -> Any:
        with Reader(path) as run:
            return run["TIC"].peaks()

    def rtx(path: str) -> Any:
        return [np.fromstring(one.text, int, sep=",") for one in ElementTree.parse(path).iter("Channels")]

    def told(skiprows: int, nrows: int | None = None, **options: Any) -> tuple[str, Callable[[str], Any]]:
        options |= {"skiprows": skiprows, "nrows": nrows, "header": None, "encoding": "latin-1"}
        return "pandas", partial(pd.read_csv, **options)

    return {
        "xrf/amptek-mca/Fe50Cr50.mca": ("mcareader", lambda path: mcareader.Mca(path).get_points()),
        "xrf/emsa/stainless steel.txt": ("RosettaSciIO", msa.file_reader),
        "xrf/bruker-spx/bruker_m6_jetstream_file_example.spx": ("PyMca", pymca),
        "xrf/bruker-rtx/Oxtotitlan.rtx": ("ElementTree", rtx),
        SIMULATED_VANTA: ("pandas", lambda path: pd.read_csv(path, skiprows=1, header=None)),
        "xrf/itrax/CD166_19_S1_Results.txt": ("pandas", lambda path: pd.read_csv(path, sep="\t", skiprows=2)),
        "xrf/results-tables/avaatech_example_three_energies.xlsx": (
            "pandas",
            lambda path: pd.read_excel(path, None, engine="calamine"),
        ),
        "xrf/spe/Steel.spe": ("PyMca", pymca),
        "xrf/bruker-pdz/pdz24_example.pdz": ("pdz-tool", lambda path: PDZTool(path).parse()),
        "xrf/study-mudrock/Major/MS15W8-IVSD-MAJ.CSV": ("PyMca", pymca),
        "xrf/panalytical/1-Cl-V.mps": ("PyMca", pymca),
        "xrf/itrax/L000676.spe": ("PyMca", pymca),
        "gc/chemstation-d/NV-F0101.D/FID2B.ch": ("rainbow", chemstation.parse_ch),
        "gc/chemstation-d/181-GC-FID.D/181-GC-FID.CH": ("rainbow", chemstation.parse_ch),
        "gc/chemstation-d/130-LC-ELSD.D/130-LC-ELSD.CH": ("rainbow", chemstation.parse_ch),
        "gc/chemstation-d/yellow.D": ("rainbow", rainbow.read),
        "gc/chemstation-d/030-LC-ADC.D/030-LC-ADC.CH": ("rainbow", chemstation.parse_ch),
        "gc/chemstation-d/RAU-R505-01.D/data.ms": ("rainbow", chemstation.parse_ms),
        "gc/andi-chrom/SOLV001.CDF": (
            "SciPy",
            lambda path: netcdf_file(path, mmap=False).variables["ordinate_values"].data,
        ),
        "gc/openlab/FBS-FA-033-A1.dx_FID1A.CSV": ("pandas", lambda path: pd.read_csv(path, header=None)),
        "gc/shimadzu/labSolutions_GC.txt": told(105, 7500, sep="\t"),
        "gc/chromeleon/format_6.txt": told(43, sep="\t", na_values="n.a."),
        "gc/chromeleon/0 h 25.1.txt": told(77, sep="\t", decimal=","),
        "gc/peaksimple/20201217_calibration100ppm_FID01.ASC": told(25, 3900),
        "gc/totalchrom/EXP-24-AK6145_a_001.TX0": told(26, 15, decimal=","),
        "gc/masshunter/DR_328.CSV": ("pandas", lambda path: pd.read_csv(path, skiprows=2, index_col=False)),
        "gc/masshunter/example_cgram_file.csv": ("pandas", lambda path: pd.read_csv(path, comment="#", header=None)),
        "gc/masshunter/standard_data.csv": ("pandas", pd.read_csv),
        "gc/mzml/example.mzML": ("pymzml", tic),
        "gc/study-olive/olive.csv": ("pandas", pd.read_csv),
    }


def simulated_vanta(number: int) -> bytes:
    """Ten readings of one beam. Each file has readings of its own, since repeated ones count once."""
    readings = range(10 * number, 10 * number + 10)
    fixed = {"Exposure Number": 1, "Energy Slope": 0.02, "Live Time": 20, "Tube Voltage Set": 40}
    rows = [["Reading", *readings], *([key, *[value] * 10] for key, value in fixed.items())]
    counts = np.random.default_rng(number).poisson(200, (2048, 10))
    rows += [["" if channel else "Data", *row] for channel, row in enumerate(counts)]
    return "".join(["sep=,\n", *(",".join(map(str, row)) + ",\n" for row in rows)]).encode()


def batch(example: Path, count: int) -> list[str]:
    """Copies of a file. As in a real sequence, each run in a .D folder starts at a moment of its own."""
    folder = WORK / "batch"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    paths = [folder / f"{number:05d}{example.suffix}" for number in range(count)]
    for number, path in enumerate(paths):
        if example.is_dir():
            path.mkdir()
            data = bytearray((example / "FID1A.ch").read_bytes())
            pack_into(">2f", data, 0x11A, *np.add(unpack_from(">2f", data, 0x11A), number * 0.618 % 1 * 50))
            (path / "FID1A.ch").write_bytes(data)
        elif example.name == SIMULATED_VANTA:
            path.write_bytes(simulated_vanta(number))
        else:
            shutil.copyfile(example, path)
    return list(map(str, paths))


def load(path: str) -> bytes:
    with open(path + "/FID1A.ch" * path.endswith(".D"), "rb", buffering=0) as file:
        return file.read()


def jobs(paths: list[str], peer: Callable[[str], Any], signal: list[str]) -> list[Callable[[], Any]]:
    return [
        lambda: spectra.read(WORK / "batch", *signal).values,
        lambda: list(map(peer, paths)),
        lambda: list(map(load, paths)),
    ]


def readers(only: list[str]) -> None:
    heading(
        "Readers: microseconds for each file, and times faster than the peer",
        "File",
        "Peer",
        "Files",
        "Each",
        "Their bytes alone",
        "Command, seconds",
    )
    for name, (library, peer) in peers().items():
        if only and not any(word in name for word in only):
            continue
        example = SHARED / "real" / name
        signal = ["10kV"] if "avaatech" in name else []
        is_common = any(kind in name for kind in ("amptek", "emsa", "spx"))
        slower = max(best(*jobs(batch(example, TRIAL), peer, signal), rounds=2)) / TRIAL
        count = MOST_FILES if is_common else int(np.clip(round(SECONDS / slower, -1), TRIAL, MOST_FILES))
        mine, theirs, floor = best(*jobs(batch(example, count), peer, signal))
        row(
            example.name,
            library,
            count,
            f"{1e6 * mine / count:.0f} ({theirs / mine:.1f}x)",
            f"{1e6 * floor / count:.0f}",
            *best(command("convert", WORK / "batch", None, *(f"--signal={one}" for one in signal)), rounds=1),
        )


def tables(only: list[str]) -> None:
    heading("One large CSV, against pandas.read_csv", "Table", "spectra, s", "Peer, s", "Faster")
    rng = np.random.default_rng(5)
    elements = ["K", "Ca", "Ti", "Mn", "Fe", "Ni", "Cu", "Zn", "Rb", "Sr", "Y", "Zr"]
    frames = {
        "300,000 samples x 12 elements": pd.DataFrame(rng.lognormal(4, 1, (300_000, 12)).round(2), columns=elements),
        "7,000 spectra x 2,048 channels": pd.DataFrame(rng.poisson(200, (7000, 2048)), columns=np.arange(2048) / 50),
    }
    for name, frame in frames.items():
        if only and not any(word in name for word in only):
            continue
        frame.rename(index="s{}".format).to_csv(path := WORK / "table.csv", index_label="sample")
        compare(name, partial(spectra.read, path), partial(pd.read_csv, path, index_col="sample"))
