"""The answer in plain sentences, for the terminal and for the top of the report. It takes abridged results."""

from itertools import islice
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import xarray as xr

from spectra.analyses import ANALYSES
from spectra.core.arrays import Array
from spectra.core.errors import counted, listing
from spectra.core.labelled import REFERENCE, axis_of, flags_of
from spectra.decomposition.thresholds import FEWEST_OBJECTS, TOO_FEW
from spectra.preprocessing import STAGES
from spectra.report.offsets import offset_hint

MOST_NAMED = {"run": 12, "apply": 200}
MOST_COMPONENT_ROWS = 12


class Finding(NamedTuple):
    title: str
    lines: list[str]


def analyses_of(results: xr.DataTree) -> dict[str, xr.Dataset]:
    return {name: group.dataset for name, group in results.children.items() if "analysis" in group.attrs}


def title_of(name: str) -> str:
    return ANALYSES.find(name).__name__ if name in ANALYSES else name.capitalize()


def findings(results: xr.DataTree) -> list[Finding]:
    found = [Finding("Input", _input(results))]
    if "pca" in results.children:
        found += [Finding("Model", _model(results)), Finding("Unusual samples", [*unusual(results), *_offset(results)])]
    notes = {name: group.attrs.get("note", "") for name, group in analyses_of(results).items()}
    return found + [Finding(title_of(name), note.splitlines()) for name, note in notes.items() if note]


def summary_text(results: xr.DataTree) -> str:
    lines = []
    for title, own in findings(results):
        if title == "Model" and results.attrs["kind"] == "run":
            own = [*own, *_variance_table(results["pca"].dataset)]
        lines += [title, *(f"  {line}" for line in own)]
    return "\n".join(lines)


def verdicts(results: xr.DataTree) -> xr.Dataset:
    """The group whose statuses count: an analysis's, if one gives any, or else the PCA's."""
    charts = [group for group in analyses_of(results).values() if "status" in group]
    return charts[0] if charts else results["pca"].dataset


def reasons(results: xr.DataTree) -> Array:
    """Why each sample is flagged, where that is known."""
    judged, samples = verdicts(results), results["samples"].dataset
    why = flags_of(samples).get("alert", np.full(samples.sizes["sample"], "", object)).copy()
    for row, cause in zip(judged["worst_row"].values, judged["cause"].values, strict=True):
        why[row] = "; ".join(filter(None, [why[row], cause]))
    return why


def flagged_rows(results: xr.DataTree) -> Array:
    """Failures before warnings, and the worst first."""
    judged = verdicts(results)
    place = np.full(len(judged["status"].values), len(judged["worst_row"].values))
    place[judged["worst_row"].values] = np.arange(len(judged["worst_row"].values))
    rows = np.flatnonzero(np.isin(judged["status"].values, ["warning", "fail"]))
    return rows[np.lexsort((place[rows], judged["status"].values[rows] != "fail"))]


def is_judged_by_regions(results: xr.DataTree) -> bool:
    return "regions" in results.children and verdicts(results).attrs.get("analysis") is None


def unusual(results: xr.DataTree) -> list[str]:
    if is_judged_by_regions(results):
        return results["regions"].attrs["note"].splitlines()
    judged, rows, why = verdicts(results), flagged_rows(results), reasons(results)
    status, most = judged["status"].values, MOST_NAMED[results.attrs["kind"]]
    count = results.attrs["totals"]["samples"]
    if judged.attrs.get("limits") == TOO_FEW:
        alerts = [f"fail    {judged['sample'].values[row]}: {why[row]}" for row in rows[:most]]
        return [f"No verdicts: limits need {FEWEST_OBJECTS} reference samples, and these are too few.", *alerts]
    within = judged.attrs.get("within")
    if not len(rows):
        limits = f"of {'its' if count == 1 else 'their'} {within}" if within else "on T² and Q"
        return [f"None: {'it is' if count == 1 else f'all {count:,} are'} within the 95 % limits {limits}."]
    totals = results.attrs["totals"]
    flagged = totals["fail"] + totals["warning"]
    chance = "With two charts, chance alone flags about one good sample in ten, and fails one in fifty."
    if within:
        chance = f"Each is judged within its {within}. Chance alone flags one in twenty, and fails one in a hundred."
    lines = [
        f"Of {counted(count, 'sample')}, {totals['fail']:,} failed (past the 99 % limit, or with an alert) "
        f"and {totals['warning']:,} got a warning (past 95 %). {chance}"
    ]
    lines += [
        f"{status[row]:7} {judged['sample'].values[row]}: {why[row] or 'see its contributions'}" for row in rows[:most]
    ]
    return lines + [f"{flagged - most:,} more are listed in the results file."] * (flagged > most)


def _offset(results: xr.DataTree) -> list[str]:
    """For new X-ray data or tables that no stage has corrected. Only the worst samples have causes."""
    states = results["preprocess"].children.values()
    if results.attrs["kind"] != "apply" or results.attrs["technique"] in ("gc", "peaks"):
        return []
    if any(state.attrs.get("corrects_instrument") for state in states):
        return []
    why, totals = reasons(results), results.attrs["totals"]
    for group in analyses_of(results).values():
        why = why + "; " + group["reason"].values if "reason" in group else why
    flagged = totals["fail"] + totals["warning"]
    explained_share = min(len(verdicts(results)["worst_row"].values) / max(flagged, 1), 1)
    return offset_hint(why, round(totals["samples"] * explained_share))


def _input(results: xr.DataTree) -> list[str]:
    samples = results["samples"].dataset
    count, reference = results.attrs["totals"]["samples"], results.attrs["totals"][REFERENCE]
    line = f"Read {counted(count, 'sample')} ({results.attrs['formats']})"
    if "preprocess" in results.children:
        axis = axis_of(results["preprocess/0_input"])
        line += (
            f" of {counted(len(axis), 'variable')}: {listing(axis.values, 25)}"
            if axis.is_table
            else f" of {len(axis):,} points, {axis.extent}"
        )
    lines = [f"{line}.", *samples.attrs["notes"].splitlines()]
    if results.attrs["kind"] == "run" and reference < count:
        lines.append(f"Fitted on {reference:,} of them, and judged the other {count - reference:,} as new.")
    if "skipped_file" in samples:
        pairs = zip(samples["skipped_file"].values, samples["skipped_reason"].values, strict=True)
        lines += [
            f"Skipped {PurePath(*PurePath(file).parts[-2:])}: {why.rstrip('.')}." for file, why in islice(pairs, 20)
        ]
        if (more := len(samples["skipped_file"].values) - 20) > 0:
            lines.append(f"Skipped {more:,} more, listed in the results file.")
    return lines


def _model(results: xr.DataTree) -> list[str]:
    pca, samples, totals = results["pca"].dataset, results["samples"].dataset, results.attrs["totals"]
    count, share = len(pca["component"].values), pca["explained_variance_ratio"].values.sum()
    if results.attrs["kind"] == "apply":
        file = PurePath(results.attrs.get("model_file", "")).name
        return [
            f"Judged against {f'{file}, ' * bool(file)}a model of {counted(pca.attrs['samples'], 'sample')} with "
            f"{counted(count, 'component')}. Nothing was refitted."
        ]
    states = list(results.children["preprocess"].children.items())[1:]
    stages = [key for name, _ in states if (key := name.partition("_")[2]) in STAGES]
    lines = [f"Stages: {', '.join(stages) or 'none'}.", *filter(None, (state.attrs.get("note") for _, state in states))]
    lines = "\n".join(lines).splitlines()
    if pca.attrs["gaps"]:
        lines.append(f"Fitted around {counted(pca.attrs['gaps'], 'gap')} by NIPALS.")
    if totals["replaced"]:
        lines.append(f"Replaced {counted(totals['replaced'], 'zero, negative or empty cell')} before transforming.")
    if pca["constant"].values.any():
        names = (
            listing(axis_of(pca).values[pca["constant"].values])
            if axis_of(pca).is_table
            else counted(pca["constant"].values.sum(), "channel")
        )
        lines.append(f"Constant, and so without loading: {names}.")
    if "outlier" in totals:
        outliers = samples["sample"].values[flags_of(samples)["outlier"]]
        lines.append(f"The robust fit set aside: {listing(outliers, 12, totals['outlier']) or 'none'}.")
    lines += [line for key in ("remarks", "conditions") for line in pca.attrs.get(key, "").splitlines()]
    return [*lines, f"Kept {counted(count, 'component')} ({pca.attrs['rule']}), holding {share:.1%} of the variance."]


def _variance_table(pca: xr.Dataset) -> list[str]:
    shares = pca["explained_variance_ratio"].values
    rows = zip(pca["component"].values, pca["explained_variance"].values, shares, np.cumsum(shares), strict=True)
    lines = [f"  {f'PC{number}':5}{variance:12.5g}{share:9.2%}{total:11.2%}" for number, variance, share, total in rows]
    return [f"  {'':5}{'variance':>12}{'share':>9}{'together':>11}", *lines[:MOST_COMPONENT_ROWS]]
