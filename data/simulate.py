"""Write the simulated example data beside this script:  python data/simulate.py

Nothing here was measured. The porcelain and hair sets follow the designs of Wu et al. (X-Ray Spectrom.
29, 239, 2000) and Bueno et al. (Chemom. Intell. Lab. Syst. 78, 96, 2005), but not their numbers.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import xraydb

HERE = Path(__file__).parent
# Retention time in minutes, and usual area in pA s.
BEER = {
    "acetaldehyde": (1.35, 40), "dimethyl sulphide": (1.72, 9), "ethyl acetate": (2.85, 210),
    "n-propanol": (3.40, 75), "isobutanol": (4.05, 95), "isoamyl acetate": (4.70, 30), "n-butanol": (5.25, 150),
    "amyl alcohols": (6.10, 420), "ethyl hexanoate": (6.75, 12), "ethyl octanoate": (7.50, 10),
}  # fmt: skip
ESTERS = np.array(["acetate" in name or "oate" in name for name in BEER])
ALCOHOLS = np.array([name in ("n-propanol", "isobutanol", "amyl alcohols") for name in BEER])


def bell(axis: np.ndarray, centre: float, sigma: float) -> np.ndarray:
    """A Gaussian whose channels sum to 1."""
    return np.exp(-0.5 * ((axis - centre) / sigma) ** 2) * (axis[1] - axis[0]) / (sigma * np.sqrt(2 * np.pi))


def family(energy: np.ndarray, element: str) -> np.ndarray:
    """An element's K lines, or lead's L lines, as a silicon drift detector sees them. They sum to 1."""
    levels = {"L3": 1.0, "L2": 0.8, "L1": 0.1} if element == "Pb" else {"K": 1.0}
    lines = [line for line in xraydb.xray_lines(element).values() if line.initial_level in levels]
    shares = np.array([line.intensity * levels[line.initial_level] for line in lines])
    shapes = [bell(energy, line.energy / 1000, np.sqrt(0.035**2 + 4.2e-7 * line.energy)) for line in lines]
    return shares @ shapes / shares.sum()


def fluorescence(energy: np.ndarray, areas: Mapping[str, float], scatter: float = 1e5) -> np.ndarray:
    """Expected counts: line families, with a Rh tube's Rayleigh and Compton peaks and continuum."""
    tube = 0.06 * family(energy, "Rh") + 0.2 * bell(energy, 19.0, 0.33) + 0.04 * bell(energy, 21.2, 0.38)
    continuum = bell(energy, 22, 8) + 0.3 * bell(energy, 9, 5)
    return scatter * (tube + continuum) + sum(area * family(energy, element) for element, area in areas.items())


def chromatogram(time: np.ndarray, peaks: Mapping[float, float], rng: np.random.Generator) -> np.ndarray:
    """A run in pA with its own drift, baseline and noise. `peaks` maps minutes to areas in pA s."""
    shift, stretch = rng.normal(0, [0.012, 0.003])
    shapes = [area * bell(time, at * (1 + stretch) + shift, 0.011 + 0.001 * at) for at, area in peaks.items()]
    baseline = 6 + rng.uniform(1, 3) * (time / time[-1]) ** 3
    return sum(shapes) / (60 * (time[1] - time[0])) + baseline + rng.normal(0, 0.02, len(time))


def write_mca(path: Path, counts: np.ndarray, gain: float, live_time: float) -> None:
    head = (
        f"<<PMCA SPECTRUM>>\nDESCRIPTION - simulated\nLIVE_TIME - {live_time:.2f}\nREAL_TIME - {1.08 * live_time:.2f}\n"
    )
    calibration = f"<<CALIBRATION>>\nLABEL - keV\n100 {100 * gain:.5f}\n900 {900 * gain:.5f}\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{head}{calibration}<<DATA>>\n" + "\n".join(map(str, counts)) + "\n<<END>>\n", encoding="ascii")


def obsidian() -> None:
    """Spectra of three sources, and six artefacts, of which A5 and A6 come from none of them."""
    rng, energy = np.random.default_rng(1), np.arange(1024) * 0.03
    elements = ["K", "Ca", "Ti", "Mn", "Fe", "Zn", "Rb", "Sr", "Y", "Zr", "Nb"]
    usual = np.array([9, 5, 2, 3, 60, 2, 14, 9, 3, 17, 2]) * 1e3
    sources = dict(zip(["Coast", "Lake", "Ridge", "other"], usual * np.exp(rng.normal(0, 0.2, (4, 11))), strict=True))
    plan = [(f"{name[0]}{n:02d}", name, name) for name in list(sources)[:3] for n in range(1, 13)]
    plan += [(f"A{n}", name, "") for n, name in enumerate(["Coast", "Lake", "Ridge", "Lake", "other", "other"], 1)]
    for sample, source, _ in plan:
        live_time = rng.uniform(55, 65)
        areas = sources[source] * np.exp(rng.normal(0, 0.04, 11))
        counts = rng.poisson(fluorescence(energy, dict(zip(elements, areas, strict=True))) * live_time / 60)
        write_mca(HERE / "obsidian" / f"{sample}.mca", counts, 0.03, live_time)
    pd.DataFrame([(name, label) for name, _, label in plan], columns=["sample", "source"]).to_csv(
        HERE / "obsidian.csv", index=False
    )


def standards() -> None:
    """Fifteen glasses of known content, measured as the obsidian is. Iron absorbs the lines of heavier elements."""
    rng, energy = np.random.default_rng(5), np.arange(1024) * 0.03
    usual = {"Mn": 500, "Fe": 9000, "Zn": 50, "Rb": 150, "Sr": 90, "Y": 25, "Zr": 140, "Nb": 15}
    areas = np.array([3, 60, 2, 14, 9, 3, 17, 2]) * 1e3
    shares = np.exp(rng.uniform(-1.2, 1.2, (15, len(usual))))
    names = [f"STD{n:02d}" for n in range(1, 16)]
    for name, share in zip(names, shares, strict=True):
        passed = np.where(np.arange(len(usual)) > 1, 1.15 / (1 + 0.15 * share[1]), 1)
        lines = {"K": 9e3, "Ca": 5e3, "Ti": 2e3, **dict(zip(usual, areas * share * passed, strict=True))}
        write_mca(HERE / "standards" / f"{name}.mca", rng.poisson(3 * fluorescence(energy, lines)), 0.03, 180)
    contents = pd.DataFrame(shares * list(usual.values()), names, [f"{element} (ppm)" for element in usual])
    sheet = pd.concat([contents, pd.read_csv(HERE / "obsidian.csv", index_col="sample")])
    sheet.to_csv(HERE / "standards.csv", index_label="sample", float_format="%.4g")


def porcelain() -> None:
    """41 sherds. The last five are unlabelled, and come from North, South, East, South and elsewhere."""
    rng = np.random.default_rng(2)
    major = {
        "Na2O": 0.6,
        "MgO": 0.4,
        "Al2O3": 21,
        "SiO2": 71,
        "K2O": 3.5,
        "CaO": 0.7,
        "TiO2": 0.2,
        "MnO": 0.05,
        "Fe2O3": 1.1,
    }
    trace = {"Cr": 25, "Ni": 18, "Cu": 22, "Zn": 60, "Rb": 240, "Sr": 55, "Y": 30, "Zr": 110, "Ba": 190}
    usual = np.array([*major.values(), *trace.values()])
    differences = np.where(usual > 20, 0.05, 0.3) * np.repeat([1, 0], 9) + np.repeat([0, 0.3], 9)
    regions = dict(
        zip(["North", "South", "East", "other"], usual * np.exp(rng.normal(0, differences, (4, 18))), strict=True)
    )
    origins = [*["North", "South", "East"] * 12, "North", "South", "East", "South", "other"]
    values = np.array([regions[origin] * np.exp(rng.normal(0, differences / 4)) for origin in origins])
    columns = [f"{name} (%)" for name in major] + [f"{name} (ppm)" for name in trace]
    table = pd.DataFrame(values, pd.Index([f"P{n:02d}" for n in range(1, 42)], name="sample"), columns)
    table.insert(0, "region", [*origins[:36], *[""] * 5])
    table.to_csv(HERE / "porcelain.csv", float_format="%.4g")


def hair() -> None:
    """34 spectra. The amount of hair in the beam makes PC1, and the groups differ in small lines."""
    rng, energy = np.random.default_rng(3), np.arange(2014) * 0.02
    groups = {"untreated": {}, "dyed": {"Fe": 1.7, "Cu": 1.8}, "bleached": {"Ca": 1.5, "S": 0.9}}
    usual = {"S": 6e4, "Cl": 5e3, "Ca": 1.4e4, "Fe": 3e3, "Cu": 2.5e3, "Zn": 1.6e4}
    labels = [*list(groups) * 11, "untreated"]
    rows = []
    for label in labels:
        areas = {name: area * groups[label].get(name, 1) * rng.lognormal(0, 0.04) for name, area in usual.items()}
        rows.append(rng.poisson(rng.uniform(0.55, 1.45) * fluorescence(energy, areas, scatter=1.05e6)))
    table = pd.DataFrame(
        rows, pd.Index([f"H{n:02d}" for n in range(1, 35)], name="sample"), [f"{e:.2f} keV" for e in energy]
    )
    table.insert(0, "treatment", labels)
    table.to_csv(HERE / "hair.csv")


def beer() -> None:
    """Four brands, three plants of the lager, and a year of its weekly batches with three faults."""
    rng, time = np.random.default_rng(4), np.arange(2400) / 300
    times, usual = np.array(list(BEER.values())).T
    names = list(BEER)

    def run(
        esters: float,
        alcohols: float,
        changed: Mapping[str, float] | None = None,
        extra: Mapping[float, float] | None = None,
    ) -> np.ndarray:
        level = np.where(
            ESTERS, esters * rng.lognormal(0, 0.05), np.where(ALCOHOLS, alcohols * rng.lognormal(0, 0.04), 1)
        )
        areas = (
            usual * level * rng.lognormal(0, 0.015, len(usual)) * rng.lognormal(0, 0.08)
        )  # the last is the injection
        for name, factor in (changed or {}).items():
            areas[names.index(name)] *= factor
        return chromatogram(time, {0.75: 3e4, **dict(zip(times, areas, strict=True)), **(extra or {})}, rng)

    brands = {"lager": (1, 1), "pilsner": (0.7, 0.8), "wheat": (1.9, 1.1), "bock": (1.2, 1.6)}
    plants = {"A": (1, 1), "B": (1, 1), "C": (0.8, 1.12)}
    faults: dict[int, dict] = {
        38: {"changed": {"acetaldehyde": 1.8}},
        44: {"changed": {"isoamyl acetate": 0.6}},
        49: {"extra": {2.3: 6.0}},
    }
    sets = {
        "brands": {
            f"{brand}{n}": (run(*level), {"brand": brand}) for brand, level in brands.items() for n in range(1, 9)
        },
        "plants": {
            f"{plant}{n:02d}": (run(*level), {"plant": plant}) for plant, level in plants.items() for n in range(1, 13)
        },
    }
    for week in range(1, 53):
        date = f"{pd.Timestamp('2025-01-06') + pd.Timedelta(weeks=week - 1):%Y-%m-%d}"
        sets.setdefault("good" if week <= 36 else "new", {})[f"week{week:02d}"] = (
            run(1, 1, **faults.get(week, {})),
            {"date": date},
        )
    (HERE / "beer").mkdir(exist_ok=True)
    for name, runs in sets.items():
        traces = pd.DataFrame(
            {sample: trace for sample, (trace, _) in runs.items()},
            pd.Index([f"{t:.5f}" for t in time], name="time (min)"),
        )
        traces.to_csv(HERE / "beer" / f"{name}.csv.xz", float_format="%.2f")
        sheet = pd.DataFrame([{"sample": sample} | labels for sample, (_, labels) in runs.items()])
        sheet.to_csv(HERE / "beer" / f"{name}-samples.csv", index=False)


def beer_standards() -> None:
    """Six standards of two esters and three beers. Their amyl alcohols are two isomers, too close to part."""
    rng, time = np.random.default_rng(6), np.arange(2400) / 300
    response = {"ethyl acetate": 10.5, "isoamyl acetate": 15.0}  # pA s for 1 mg/L
    levels = {f"std{n}": (4 * level, 0.4 * level) for n, level in enumerate([0.5, 1, 2, 4, 7, 10], 1)}
    beers = {"lager": (18, 1.5), "wheat": (33, 3.4), "pilsner": (12, 0.9)}
    runs = {}
    for name, amounts in (levels | beers).items():
        peaks = {BEER[ester][0]: size * amount for (ester, size), amount in zip(response.items(), amounts, strict=True)}
        peaks |= {0.75: 3e4, 5.25: 150} | ({1.35: 40, 6.08: 120, 6.115: 300} if name in beers else {})
        injected = rng.lognormal(0, 0.08) * rng.lognormal(0, 0.01, len(peaks))
        runs[name] = chromatogram(time, dict(zip(peaks, injected * list(peaks.values()), strict=True)), rng)
    traces = pd.DataFrame(runs, pd.Index([f"{t:.5f}" for t in time], name="time (min)"))
    traces.to_csv(HERE / "beer" / "esters.csv.xz", float_format="%.2f")
    sheet = pd.DataFrame(levels, [f"{ester} (mg/L)" for ester in response]).T.reindex(list(runs))
    sheet.to_csv(HERE / "beer" / "esters-samples.csv", index_label="sample", float_format="%.4g")


if __name__ == "__main__":
    for write in (obsidian, standards, porcelain, hair, beer, beer_standards):
        write()
