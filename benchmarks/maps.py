"""Maps: a million pixels within a memory limit, and phases, element maps and .bcf files beside their peers."""

import re
import struct
import sys
import time
from base64 import b64decode, b64encode
from pathlib import Path

import h5py
import numpy as np
import peers
import xarray as xr
from timing import HERE, SHARED, WORK, arguments_of, best, compare, heading, peak_memory, row

import spectra

sys.path.insert(0, str(HERE.parent))
from data import simulate_map
from spectra.io.formats.xrf.bcf.container import Container
from tests.io import map_writers

CHANNELS = 2048
RECIPE = {"preprocess": ["lines", "scale"], "analyses": ["phases"]}


def thin_section(side: int) -> Path:
    path = WORK / f"section-{side}.h5"
    return path if path.exists() else simulate_map.write_map(path, side, CHANNELS)


def pixels(side: int) -> xr.DataArray:
    with h5py.File(thin_section(side)) as file:
        counts, energy = file["counts"][()].reshape(-1, CHANNELS).astype(np.float32), file["energy"][()]
    return xr.DataArray(counts, {"energy": energy}, ("sample", "energy"), attrs={"technique": "edxrf"})


def recovery(side: int, found: np.ndarray) -> str:
    """How each mineral correlates with the phase that follows it best."""
    truth = simulate_map.abundances(side).reshape(side**2, -1)
    return ", ".join(f"{r:.3f}" for r in np.corrcoef(truth.T, found.T)[:5, 5:].max(axis=1))


def million() -> None:
    heading("Element maps, phases and a report, with --memory-limit 2GB", "Pixels", "Seconds", "GB", "Recovery")
    for side in (316, 1000):
        words = arguments_of("run", thin_section(side), RECIPE, "--memory-limit", "2GB")
        start = time.perf_counter()
        peak = peak_memory(*(word for word in words if word != "--no-report"))
        seconds = time.perf_counter() - start
        with h5py.File(WORK / "out.h5") as file:
            row(f"{side**2:,}", seconds, peak / 1e9, recovery(side, file["phases/abundance"][()]))


def phases(side: int = 448) -> None:
    from sklearn.decomposition import NMF

    heading(f"Phases of {side**2:,} pixels", "Method", "Seconds", "Recovery")
    data, found = pixels(side), {}
    jobs = {
        "spectra, which finds their number": lambda: spectra.Phases().fit_transform(data),
        "scikit-learn's NMF, told it": lambda: NMF(5, random_state=0).fit_transform(data.values),
    }
    for name, job in jobs.items():
        [seconds] = best(lambda name=name, job=job: found.update({name: job()}))
        row(name, seconds, recovery(side, found[name]))


def element_maps(side: int = 448) -> None:
    heading(f"Element maps of {side**2:,} pixels", "Job", "spectra (s)", "PyMca's fast fit (s)", "Ratio")
    data = pixels(side)
    compare("lines", lambda: spectra.Lines().fit_transform(data), lambda: peers.lines(data.values))


def large_bcf(example: str, packing: int, counts: float, side: int = 300) -> Path:
    """A real file whose pixels are replaced, so that it holds all else that another reader may look for."""
    path, source = WORK / f"large-{packing}.bcf", SHARED / "real/xrf/maps" / example
    if path.exists():
        return path
    rng, (count, channels) = np.random.default_rng(0), spectra.read(source).shape
    pure = simulate_map.pure_spectra(np.arange(channels) * 25.6 / channels)
    kinds = [map_writers.bcf_pixel(rng.poisson(counts * one / one.sum()), packing) for one in pure for _ in range(200)]
    rows = [{x: kinds[kind] for x, kind in enumerate(line)} for line in rng.integers(len(kinds), size=(side, side))]
    data, stream = bytearray(source.read_bytes()), map_writers.bcf_rows(rows, side)
    with source.open("rb") as file:
        container = Container(file)
        entries = container.folder("EDSDatabase")
        members = {name: container.member(entries[name]) for name in ("HeaderData", "SpectrumData0")}
    header = b"".join(members["HeaderData"].piece(str(source), n) for n in range(len(members["HeaderData"].pieces)))
    for tag in (b"Width", b"Height"):
        header = re.sub(rb"<%s>\d+<" % tag, b"<%s>%d<" % (tag, side), header)

    def enlarged(image: re.Match[bytes]) -> bytes:
        return b64encode(bytes(len(b64decode(image[0])) // count * side**2))

    header = re.sub(rb"(?<=<Data>)[\w+/=]+(?=</Data>)", enlarged, header)
    for name, content in {"HeaderData": header, "SpectrumData0": stream}.items():
        content = map_writers.bcf_compressed(content, 2**19) if members[name].compressed else content
        first = -(-(len(data) - 280) // container.block_size)
        blocks, index = map_writers.bcf_blocks(content, first, container.block_size)
        struct.pack_into("<iQ", data, data.index(struct.pack("<iQ", *entries[name][:2])), index, len(content))
        data = data.ljust(280 + first * container.block_size, b"\0") + blocks
    struct.pack_into("<I", data, 328, (len(data) - 280) // container.block_size)
    path.write_bytes(data)
    return path


def bcf() -> None:
    from rsciio.bruker import file_reader

    heading("Reading 90,000 pixels of .bcf", "Packing", "spectra (s)", "RosettaSciIO (s)", "Ratio")
    files = {
        "Photon lists": large_bcf("P45_the_default_job.bcf", 1, 400),
        "Runs, compressed": large_bcf("over16bit.bcf", 2, 5000),
    }
    for name, path in files.items():
        jobs = (
            lambda path=path: spectra.read(path).values,
            lambda path=path: file_reader(path, select_type="spectrum_image")[0]["data"],
        )
        ours, theirs = (job() for job in jobs)
        assert np.array_equal(ours, theirs.reshape(ours.shape))
        compare(name, *jobs)


def maps(names: list[str]) -> None:
    for job in (million, phases, element_maps, bcf):
        if not names or job.__name__ in names:
            job()
