"""Each stated rate beside its measured rate:  python benchmarks/rates.py [PART...]

Prints the two tables of docs/methods.md, in about six minutes. The real tables are read from ../shared. A part is
`tables`, `strangers`, or a key of ROWS, such as `testing`.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline

import spectra

SHARED = Path(__file__).resolve().parents[2] / "shared"
PERU = "real/xrf/study-obsidian-peru/KRA21_sources.csv"
BEADS = "real/xrf/study-iberian-beads/maclas_training.csv"
BEETLES = "real/gc/study-beetle-hydrocarbons/published_areas.csv"
SEALS = "real/gc/study-fur-seals/peak_data.txt"
SHEETS = {SEALS: SHARED / "real/gc/study-fur-seals/samples.csv"}
TABLES = {
    "Peru obsidian, source": (PERU, "Group"),
    "Peru obsidian, sub-source": (PERU, "Sample"),
    "Iberian beads, mineral class": (BEADS, "Strunz"),
    "Iberian beads, mineral": (BEADS, "target"),
    "Celadon, body or glaze": ("real/xrf/study-celadon", "Part"),
    "Rock standards, kind": ("real/xrf/study-standards/contents.csv", "rock"),
    "Bordeaux, estate": ("real/gc/study-bordeaux/compounds.csv", "estate"),
    "Bordeaux, vintage": ("real/gc/study-bordeaux/compounds.csv", "vintage"),
    "Olive oil, region": ("real/gc/study-olive/olive.csv", "region"),
    "Olive oil, area": ("real/gc/study-olive/olive.csv", "area"),
    "Beetles, sex": (BEETLES, "Sex"),
    "Beetles, treatment": (BEETLES, "Treatment"),
    "Forensic glass, type": ("reference/data/glass.csv", "group"),
    "Wine, cultivar": ("reference/data/wine.csv", "group"),
    "Pottery, origin": ("reference/data/pottery.csv", "group"),
    "Fur seals, colony": (SEALS, "colony"),
    "Fur seals, age": (SEALS, "age"),
}
# Split at random for the rates: one label for each table, and none with classes of one member.
SPLIT = [list(TABLES)[place] for place in (0, 2, 4, 5, 6, 9, 10, 12, 13, 14)]
Trials = Iterator[np.ndarray]


@cache
def real(title: str) -> pd.DataFrame:
    path, label = TABLES[title]
    data = spectra.read(SHARED / path)
    return data.to_pandas().reset_index(drop=True).assign(label=data[label].values.astype(str))


def simulated(rng: np.random.Generator, sizes: list[int], apart: float = 0) -> pd.DataFrame:
    """Ten normal variables, with three directions that they share."""
    codes = np.repeat(range(len(sizes)), sizes)
    shared = rng.normal(size=(len(codes), 3)) @ rng.normal(size=(3, 10))
    values = 100 + apart * rng.normal(size=(len(sizes), 10))[codes] + shared + rng.normal(size=shared.shape)
    return pd.DataFrame(values, columns=[f"VOC{number}" for number in range(10)]).assign(label=codes.astype(str))


def judged(table: pd.DataFrame, reference: np.ndarray, *analyses: Any) -> Any:
    """Fit on the marked rows, and judge the others as new samples."""
    table = table.assign(role=np.where(reference, "old", "new"))
    recipe = {"input": {"reference": {"role": "old"}, "labels": ["label"]}, "analyses": list(analyses)}
    return spectra.run(recipe, table)


def splits(is_real: bool, repeats: int) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
    """Tables, each with its reference: three quarters of every real class, or 30 of every simulated one."""
    rng = np.random.default_rng(0)
    for _ in range(repeats):
        for title in SPLIT:
            table = (real(title) if is_real else simulated(rng, [130] * 3, 1)).sample(frac=1, random_state=rng)
            classes = table.groupby("label")["label"]
            yield table, (classes.cumcount() < (0.75 * classes.transform("size") if is_real else 30)).to_numpy()


def monitoring(is_real: bool) -> Trials:
    for table, reference in splits(is_real, 4):
        pca = judged(table, reference)["pca"]
        past = [pca[name].values[~reference, None] > pca[f"{name}_limit_new"].values for name in ("t2", "q")]
        yield np.hstack(past).mean(axis=0)


def classifying(is_real: bool) -> Trials:
    for table, reference in splits(is_real, 2):
        results = judged(table, reference, {"classify": {"label": "label", "cv": 5}})
        new = results["classify"].to_dataset().isel(sample=~reference)
        unassigned, status = new["predicted"].values == "unassigned", results["pca/status"].values[~reference]
        firm = ~unassigned & ~new["uncertain"].values
        wrong = firm & (new["predicted"].values != new["label"].values)
        yield np.array([unassigned.mean(), np.mean(status != "ok"), wrong.mean(), firm.mean()])


def alike(is_real: bool, count: int) -> Iterator[np.ndarray]:
    """Samples among which no label means anything: shuffled rows of a real table, or normal ones."""
    rng = np.random.default_rng(0)
    for trial in range(count):
        table = real(SPLIT[trial % len(SPLIT)]) if is_real else simulated(rng, [48])
        values = table.drop(columns="label").sample(36, random_state=rng).dropna(axis=1).to_numpy()
        values = values[:, values.std(axis=0) > 0]
        yield (values - values.mean(axis=0)) / values.std(axis=0)


def testing(is_real: bool) -> Trials:
    design = {"a": ("sample", np.arange(36) % 2), "b": ("sample", np.arange(36) % 3)}
    small = np.arange(36) >= 28
    for x in alike(is_real, 400):
        crossed = spectra.Effects(factors=["a", "b"], permutations=199).fit(
            xr.DataArray(x, design, ("sample", "column"))
        )
        unequal = spectra.Effects(permutations=199).fit(np.where(small[:, None], 2 * x, x), small)
        yield np.append(crossed.p_value_, unequal.p_value_) <= 0.05


def comparing(is_real: bool) -> Trials:
    small, rng = np.arange(36) >= 28, np.random.default_rng(1)
    for x in alike(is_real, 150):
        shots = np.repeat(x, 3, axis=0) + rng.normal(0, 0.05, (108, x.shape[1]))
        designs = [
            (x, np.arange(36) % 6),
            (np.where(small[:, None], 2 * x, x), small * 1),
            (shots, np.repeat(small * 1, 3)),
        ]
        yield np.array([np.nanmin(spectra.Consistency().fit(*design).p_value_) < 0.05 for design in designs])


def factoring(is_real: bool) -> Trials:
    """The columns are shuffled apart, which leaves no factor."""
    rng = np.random.default_rng(1)
    for x in alike(is_real, 400):
        factor = spectra.Factor().fit(rng.permuted(x, axis=0))
        yield factor.eigenvalues_[:1] > factor.chance_eigenvalues_[:1]


def clustering(is_real: bool) -> Trials:
    """No real table is known to be one cloud."""
    for x in alike(is_real, 150):
        clouds = x, np.exp(x), special.ndtr(x)
        yield np.array([np.nan if is_real else spectra.Cluster().fit(cloud).clusters_ > 1 for cloud in clouds])


ROWS: dict[Callable[[bool], Trials], list[tuple[str, str]]] = {
    monitoring: [
        ("A good new sample passes the 95 % limit on T²", "5 %"),
        ("... the 99 % limit on T²", "1 %"),
        ("... the 95 % limit on Q", "5 %"),
        ("... the 99 % limit on Q", "1 %"),
    ],
    classifying: [
        ("A new member of a class is `unassigned`", "1 %"),
        ("... gets a warning or fails within its class", "5 %"),
        ("A firm verdict is wrong", "under 3 %"),
    ],
    testing: [
        (f"`effects` finds {term} that is not there", "5 %")
        for term in ("a 2-level effect", "a 3-level effect", "an interaction")
    ]
    + [("`effects` takes a small group of twice the spread for an effect", "5 %")],
    comparing: [
        (f"`consistency` finds a false difference: {design}", "at most 5 %")
        for design in ("six groups", "a small group of twice the spread", "undeclared triplicates")
    ],
    factoring: [("`factor` finds a factor in unrelated variables", "5 %")],
    clustering: [
        ("`cluster` cuts up one normal cloud", "at most 5 %"),
        ("... one skewed cloud", "at most 5 %"),
        ("... one flat cloud", "5 %"),
    ],
}


def rates(trials: Callable[[bool], Trials]) -> None:
    means = np.array([np.mean(list(trials(is_real)), axis=0) for is_real in (False, True)])
    if trials is classifying:
        means[:, 2] /= means[:, 3]
    for (event, stated), pair in zip(ROWS[trials], means.T, strict=False):
        cells = ("" if np.isnan(rate) else f"{100 * rate:.1f} %" for rate in pair)
        print(f"| {event} | {stated} | {' | '.join(cells)} |", flush=True)


def tables() -> None:
    """The peers get the values as they are, and the folds that `classify` used."""
    print("\n| Table, label | Samples | Method | Best class | Shrinkage LDA | Forest | Unassigned | Firm, wrong |")
    print("| --- " * 8 + "|")
    peers = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"), RandomForestClassifier(random_state=0)
    for title, (path, label) in TABLES.items():
        recipe = {"input": {"samples": SHEETS.get(path)}, "analyses": [{"classify": {"label": label}}]}
        results = spectra.run(recipe, SHARED / path)
        found = results["classify"]
        known = found["cross_validated"].values
        x, y = results["table/values"].values[known], found["label"].values[known]
        folds = PredefinedSplit(found["fold"].values[known])
        theirs = (np.mean(cross_val_predict(make_pipeline(SimpleImputer(), one), x, y, cv=folds) == y) for one in peers)
        shares = (
            f"{100 * share:.1f} %" for share in (float(found["accuracy"]), *theirs, int(found["unassigned"]) / len(y))
        )
        firm = f"{int(found['firm']):,}, {int(found['firm_wrong'])}"
        print(f"| {title} | {len(y):,} | `{found.attrs['method']}` | {' | '.join(shares)} | {firm} |", flush=True)


def strangers() -> None:
    peru = real("Peru obsidian, source")
    accepted = 0
    for source in peru["label"].unique():
        left_out = (peru["label"] == source).to_numpy()
        said = judged(peru, ~left_out, {"classify": {"label": "label"}})["classify/predicted"].values
        accepted += np.sum(said[left_out] != "unassigned")
    print(f"\nWith each Peru source left out in turn, {accepted} of {len(peru)} samples are given a source.")


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers'
    parts: dict[str, Callable[[], None]] = {trials.__name__: partial(rates, trials) for trials in ROWS}
    parts |= {"tables": tables, "strangers": strangers}
    if not sys.argv[1:]:
        print("| Event | Stated | Simulated | Real |\n| --- | --- | --- | --- |")
    for name in sys.argv[1:] or parts:
        parts[name]()
