"""Whole jobs: the main one, awkward shapes, start-up, GC, validation and scale."""

import os
import shutil
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import peers
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits
from timing import HERE, SHARED, WORK, arguments_of, best, command, compare, heading, peak_memory, python, row, workload

import spectra
from spectra.core.chunk import Chunk
from spectra.preprocessing import STAGES

BASELINES = {"asls": {"lam": 1e6, "p": 0.01}, "arpls": {"lam": 1e6}, "snip": {"half_window": 24, "smooth": False}}
COLUMNS = ("Job", "spectra, s", "Peer, s", "Faster")
RELEASE = "e49bef9"
SCRIPT = SHARED / "bench/peer_pipeline.py"
SOILS = SHARED / "real/xrf/study-reference-soils"


def main_recipe(baseline: str, components: int = 10) -> dict[str, Any]:
    return {"preprocess": [{baseline: BASELINES[baseline]}], "pca": {"components": components}}


def counts(path: Path) -> np.ndarray:
    with h5py.File(path) as file:
        return file["counts"][:]


def read_bytes(path: Path) -> None:
    """Of a file or a folder, which also puts them in the page cache."""
    buffer = bytearray(2**22)
    for one in path.iterdir() if path.is_dir() else [path]:
        with one.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def eigenvalue_error(found: np.ndarray, x: np.ndarray) -> float:
    mean = x.mean(axis=0, dtype=float)
    scatter = sum((part - mean).T @ (part - mean) for part in np.array_split(x, 20))
    return float(np.abs(found / (np.linalg.eigvalsh(scatter)[::-1][: len(found)] / (len(x) - 1)) - 1).max())


def main(only: list[str]) -> None:
    heading("The main job, against peer_pipeline.py", *COLUMNS, "Peak memory, MB")
    cases = [
        ("xrf-mca", 30_000, "asls"),
        *(("xrf-h5", 200_000, name) for name in BASELINES),
    ]
    for kind, samples, baseline in cases:
        if only and baseline not in only:
            continue
        path = workload(kind, samples)
        ours, theirs = (
            arguments_of("run", path, main_recipe(baseline)),
            [SCRIPT, path, "peer.h5", "--baseline", baseline],
        )
        memory = (
            f"{peak_memory(*ours) / 1e6:.0f} against {peak_memory(*theirs) / 1e6:.0f}" if baseline == "snip" else ""
        )
        read_bytes(path)
        compare(f"{samples:,} spectra ({kind}), {baseline}", python(*ours), python(*theirs), memory)


def floor(only: list[str]) -> None:
    path, rows, cores = workload("xrf-h5", 200_000), 200_000, os.cpu_count() or 1
    heading("The floor for 200,000 spectra", "Part", "Seconds")
    read_bytes(path)
    row(
        "Importing xarray, Dask, numba and h5py",
        *best(python("-c", "import xarray, dask.array, numba, h5py, scipy.linalg")),
    )
    row("Reading the bytes from the page cache", best(lambda: read_bytes(path))[0] / cores)
    row(
        "Touching fresh memory for the corrected spectra",
        best(lambda: np.ones((rows, 2048), "f4"), rounds=1)[0] / cores,
    )
    square = np.ones((3000, 3000), np.float32)
    rate = 2 * 3000**3 / best(lambda: square @ square)[0]
    row(
        f"Two solver passes, the scores and Q, at BLAS's best ({rate / 1e9:.0f} GFLOP/s)",
        rows * 2048 * 4 * (32 + 16 + 10) / rate,
    )
    with h5py.File(path) as file:
        chunk = Chunk.of(file["counts"][:2048].astype(np.float32))
    for name, settings in BASELINES.items():
        stage = STAGES.find(name)(**settings).fit(chunk.values)
        row(f"The kernel of {name}", best(partial(stage.subtract, chunk))[0] * rows / len(chunk) / cores)

    heading("The default recipe on 200,000 spectra", "Stages", "Seconds")
    alone, default = best(command("run", path, main_recipe("snip")), command("run", path, {}))
    row("Plain SNIP alone, 10 components", alone)
    row("Every default stage, with the components cross-validated", default)


def solver(only: list[str]) -> None:
    heading(
        "PCA alone, 100,000 x 2,048 float32 after SNIP, 10 components", *COLUMNS, "Eigenvalue error", "scikit-learn's"
    )
    x = spectra.SNIP(half_window=24, smooth=False).fit_transform(counts(workload("xrf-h5", 100_000)))
    for name, data in [("Centred", x), ("Autoscaled", spectra.Scale().fit_transform(x))]:
        ours, theirs = spectra.PCA(10), PCA(10, random_state=0)
        errors = [eigenvalue_error(model.fit(data).explained_variance_, data) for model in (ours, theirs)]
        compare(name, lambda: ours.fit(data), lambda: theirs.fit(data), *errors)  # noqa: B023

    heading("Diagnostics, on the same spectra", "Part", "Seconds")
    model = spectra.PCA(10)
    bare, whole = best(lambda: model.fit_transform(x), lambda: spectra.Monitor([], model).fit(x), rounds=5)
    row("PCA and scores", bare)
    row("With T², Q, limits and contributions", whole)

    heading("Twelve eigenvalues of 60,000 spectra, from the file", "Scaling", "Worst relative error")
    path = workload("xrf-h5", 60_000)
    for stages in ([], ["scale"]):
        found = spectra.run({"preprocess": stages, "pca": {"components": 12}}, path)["pca/explained_variance"].values
        exact = counts(path) * 1.0
        row(
            "autoscaled" if stages else "centred",
            eigenvalue_error(found, exact / exact.std(axis=0, ddof=1) if stages else exact),
        )

    heading("Kernels on one core, 2,048 channels", "Kernel", "spectra, µs", "Peer, µs", "Faster")
    x = counts(path)[:2000].astype(np.float32)
    stages = {
        "asls": spectra.AsLS(lam=1e6),
        "arpls": spectra.ArPLS(lam=1e6),
        "airpls": spectra.AirPLS(lam=1e6),
        "snip": spectra.SNIP(half_window=24, smooth=False),
    }
    with threadpool_limits(1):
        for name, stage in stages.items():
            stage.fit(x)
            mine, theirs = best(lambda: stage.subtract(Chunk.of(x)), lambda: getattr(peers, name)(x))  # noqa: B023
            row(name, 1e6 * mine / len(x), 1e6 * theirs / len(x), f"{theirs / mine:.1f}x")


def shapes(only: list[str]) -> None:
    heading("Other shapes: file to SNIP and PCA, against peer_pipeline.py", *COLUMNS)
    usual = counts(workload("xrf-h5", 86_000, seed=31))
    cases: dict[str, tuple[Any, dict[str, Any]]] = {
        "86,000 x 2,048": (lambda: usual, {}),
        "The same in gzip": (lambda: usual, {"compression": "gzip", "shuffle": True, "chunks": (100, 2048)}),
        "The same in LZF": (lambda: usual, {"compression": "lzf", "chunks": (100, 2048)}),
        "The same in float64": (lambda: usual * 0.5, {}),
        "The same at 900 counts a spectrum": (lambda: np.random.default_rng(31).binomial(usual, 1e-3).astype("u2"), {}),
        "43,000 x 4,096": (lambda: counts(workload("xrf-h5", 43_000, 4096, 31)), {}),
        "1,000 x 100,000": (lambda: counts(workload("xrf-h5", 1000, 100_000, 31)), {}),
        "1,000,000 x 64": (lambda: counts(workload("xrf-h5", 1_000_000, 64, 31)), {}),
    }
    path = WORK / "shape.h5"
    peer = python(SCRIPT, path, "peer.h5", "--baseline", "snip")
    for name, (values, storage) in cases.items():
        if not only or any(word in name for word in only):
            with h5py.File(path, "w") as file:
                file.create_dataset("counts", data=values(), **storage)
            compare(name, command("run", path, main_recipe("snip")), peer)
    if only:
        return
    (WORK / "parts").mkdir(exist_ok=True)
    for number, part in enumerate(np.array_split(usual, 400)):
        with h5py.File(WORK / f"parts/{number}.h5", "w") as file:
            file["counts"] = part
    whole = python(SCRIPT, workload("xrf-h5", 86_000, seed=31), "peer.h5", "--baseline", "snip")
    compare(
        "86,000 x 2,048 in 400 files (one for the peer)", command("run", WORK / "parts", main_recipe("snip")), whole
    )

    heading("With no stages, against h5py and scikit-learn's PCA, which give no limits or verdicts", *COLUMNS)
    for samples, channels, components in [(200, 100_000, 10), (2_000_000, 30, 10), (86_000, 2048, 50)]:
        path = workload("xrf-h5", samples, channels, 31)
        script = f"import h5py; from sklearn.decomposition import PCA; h5py.File('peer.h5', 'w')['s'] = PCA({components}).fit_transform(h5py.File('{path.name}')['counts'][:])"  # noqa: E501
        ours = command("run", path, {"preprocess": [], "pca": {"components": components}})
        compare(f"{samples:,} x {channels:,}, {components} components", ours, python("-c", script))

    heading("Growth of the main job with SNIP", "Spectra x channels", "Seconds")
    for samples, channels in [(20_000, 2048), (200_000, 2048), (20_000, 20_480)]:
        row(
            f"{samples:,} x {channels:,}",
            *best(command("run", workload("xrf-h5", samples, channels), main_recipe("snip"))),
        )


def startup(only: list[str]) -> None:
    heading("Small jobs", "Command", "Seconds", "Baseline", "Seconds", "Ratio")

    def beside(name: str, job: Any, baseline: str, other: Any) -> None:
        mine, theirs = best(job, other, rounds=5)
        row(name, mine, baseline, theirs, f"{mine / theirs:.2f}")

    def ours(*arguments: object, **options: Any) -> Any:
        return python("-m", "spectra", *arguments, **options)

    run = ["run", SOILS, "-o", "soils.h5", "--force"]
    beside("`--help`", ours("--help"), "starting Python", python("-c", ""))
    beside(
        "36 soils, files to report",
        ours(*run),
        "importing xarray, dask.array and pyplot",
        python("-c", "import xarray, dask.array, matplotlib.pyplot"),
    )
    one = ours("apply", "soils.h5", SOILS / "Till 1/Spectrum 2.txt", "-o", "out.h5", "--force", "--no-report")
    beside(
        "`apply --no-report`, one file",
        one,
        "importing xarray and dask.array",
        python("-c", "import xarray, dask.array"),
    )
    for name, arguments in [
        ("soils", run),
        ("a table", ["run", SHARED / "real/gc/study-olive/olive.csv", "-o", "out.h5", "--force"]),
        ("GC traces", ["run", workload("gc-csv", 20, 10_000), "-o", "out.h5", "--force"]),
    ]:

        def uncached(arguments: list[Any] = arguments) -> None:
            shutil.rmtree(WORK / "kernels", ignore_errors=True)
            ours(*arguments, env=os.environ | {"NUMBA_CACHE_DIR": str(WORK / "kernels")})()

        beside(f"First run after installing, {name}", uncached, "a later run", ours(*arguments))
    hundred = ["run", workload("xrf-mca", 100), "-o", "out.h5", "--force"]
    beside("100 spectra with the report", ours(*hundred), "without it", ours(*hundred, "--no-report"))
    script = "import xarray as x, pandas as p; t = x.open_datatree('soils.h5', engine='h5netcdf')\nwith p.ExcelWriter('peer.xlsx') as w:\n for k in ['scores', 'loadings', 'correlation_loadings', 'q_contribution', 't2_contribution', 'q_residual']: t['pca'][k].to_pandas().T.to_excel(w, sheet_name=k)"  # noqa: E501
    beside("`export` of the soils", ours("export", "soils.h5", "--force"), "xarray and pandas", python("-c", script))


def studies(only: list[str]) -> None:
    heading("Studies", *COLUMNS, "Note")
    folder = workload("gc-csv", 500, 20_000)
    truth = np.loadtxt(f"{folder}.areas.csv", delimiter=",")[1:]
    ours = command("run", folder, {"preprocess": ["arpls", "align", "peaks", "scale"], "pca": {"components": 10}})
    mine, theirs = best(ours, python(HERE / "peers.py", "gc_pipeline", folder))
    with h5py.File(WORK / "out.h5") as own, h5py.File(WORK / "peer.h5") as other:
        errors = [np.median(np.abs(areas[:] / truth - 1)) for areas in (own["table/values"], other["result"])]
    row(
        "500 GC runs of 20,000 points to peaks and PCA",
        mine,
        theirs,
        f"{theirs / mine:.1f}x",
        "median area error {:.2%} against {:.2%}".format(*errors),
    )

    path = workload("xrf-h5", 300)
    x = counts(path) * 1.0
    pd.DataFrame({"sample": range(300), "y": peers.classes(300)}).to_csv(WORK / "sheet.csv", index=False)
    recipe = {
        "preprocess": ["scale"],
        "pca": {"components": 10},
        "analyses": [{"classify": {"label": "y", "method": "lda", "components": 10, "cv": "loo"}}],
    }
    compare(
        "Leave-one-out scaling, PCA and LDA, 300 x 2,048",
        lambda: spectra.run(recipe, path, samples=WORK / "sheet.csv"),
        lambda: peers.lda(x),
        "cross_val_predict",
    )
    compare(
        "PLS over 1 to 15 components, 300 x 2,048",
        lambda: spectra.Regress(cv=10).fit(x, peers.response(x)),
        lambda: peers.pls(x),
        "GridSearchCV",
    )


def release(only: list[str]) -> None:
    heading("A million spectra under `--memory-limit 1.5GB`, against release 0.1.0", *COLUMNS)
    archive = subprocess.run(["git", "archive", RELEASE, "spectra"], cwd=HERE.parent, capture_output=True, check=True)
    (WORK / "release.tar").write_bytes(archive.stdout)
    shutil.unpack_archive(WORK / "release.tar", WORK / "release")
    earlier = os.environ | {"PYTHONPATH": str(WORK / "release")}
    path = workload("xrf-h5", 1_000_000)
    for name in ("snip", "asls"):
        then = main_recipe(name)  # that release's SNIP was always the plain one, and had no `smooth`
        then["preprocess"] = [{name: {key: value for key, value in BASELINES[name].items() if key != "smooth"}}]
        python(*arguments_of("run", workload("xrf-h5", 20_000), then), env=earlier)()  # compiles
        seconds = []
        for recipe, env in ((main_recipe(name), os.environ), (then, earlier)):
            job = python(*arguments_of("run", path, recipe, "--memory-limit", "1.5GB"), env=env)
            read_bytes(path)  # scratch pushes the input out of the page cache
            seconds += best(job)
        row(name, *seconds, f"{seconds[1] / seconds[0]:.2f}x")


def scale(only: list[str]) -> None:
    heading("Scale", "Job", "Seconds", "Peak memory, MB")

    def limited(name: str, arguments: list[str], limit: str) -> None:
        start = time.perf_counter()
        peak = peak_memory(*arguments, "--memory-limit", limit)
        row(f"{name}, `--memory-limit {limit}`", time.perf_counter() - start, round(peak / 1e6))

    pd.DataFrame({"sample": range(300), "y": peers.classes(300)}).to_csv(WORK / "sheet.csv", index=False)
    recipe = main_recipe("snip") | {"analyses": [{"classify": {"label": "y"}}]}
    spectra.run(recipe, workload("xrf-h5", 300), samples=WORK / "sheet.csv", output=WORK / "model.h5", force=True)
    arguments = arguments_of("apply", WORK / "model.h5", None, workload("xrf-h5", 100_000), "--no-report")
    limited("`apply` of a classifier to 100,000 spectra", arguments, "1GB")
    arguments = arguments_of("run", workload("xrf-h5", 10_000_000, 32), {"preprocess": [], "pca": {"components": 10}})
    limited("10,000,000 spectra of 32 channels", arguments, "1GB")
    for samples in (100_000, 1_000_000):
        arguments = arguments_of("run", workload("xrf-h5", samples), main_recipe("snip"))
        limited(f"{samples:,} spectra, SNIP", arguments, "1.5GB")
    if only == ["memory"]:
        return
    for workers in (1, 2):
        row(
            f"400,000 spectra, AsLS, `--workers {workers}`",
            *best(command("run", workload("xrf-h5", 400_000), main_recipe("asls"), "--workers", workers)),
            "",
        )

    heading("On two workers, against map_blocks and svd_compressed", *COLUMNS, "Eigenvalue error", "Peer's")
    path = workload("xrf-h5", 100_000)
    mine, theirs = best(
        command("run", path, main_recipe("asls"), "--workers", 2), python(HERE / "peers.py", "dask_pipeline", path)
    )
    x = spectra.AsLS(lam=1e6).fit_transform(counts(path))
    with h5py.File(WORK / "out.h5") as own, h5py.File(WORK / "peer.h5") as other:
        errors = [eigenvalue_error(found[:], x) for found in (own["pca/explained_variance"], other["result"])]
    row("100,000 spectra, AsLS", mine, theirs, f"{theirs / mine:.1f}x", *errors)
