"""The answer in plain sentences, for the terminal and for the top of the report."""

from itertools import islice
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from spectra.core.arrays import Array
from spectra.core.errors import counted, listing
from spectra.core.group import Group

MOST_NAMED = {"run": 12, "apply": 200}
MOST_COMPONENT_ROWS = 12


class Finding(NamedTuple):
    title: str
    lines: list[str]


def analyses_of(results: Group) -> dict[str, Group]:
    return {name: group for name, group in results.children.items() if "analysis" in group.attrs}


def title_of(name: str) -> str:
    return "MDS" if name == "mds" else name.capitalize()


def findings(results: Group) -> list[Finding]:
    found = [Finding("Input", _input(results))]
    if "pca" in results.children:
        found += [Finding("Model", _model(results)), Finding("Unusual samples", unusual(results))]
    notes = {name: group.attrs.get("note", "") for name, group in analyses_of(results).items()}
    return found + [Finding(title_of(name), note.splitlines()) for name, note in notes.items() if note]


def summary_text(results: Group) -> str:
    lines = []
    for title, own in findings(results):
        if title == "Model" and results.attrs["kind"] == "run":
            own = [*own, *_variance_table(results.children["pca"])]
        lines += [title, *(f"  {line}" for line in own)]
    return "\n".join(lines)


def verdicts(results: Group) -> Group:
    """The group whose statuses count: a consistency analysis's, or else the PCA's."""
    charts = [group for group in analyses_of(results).values() if group.attrs["analysis"] == "consistency"]
    return charts[0] if charts else results.children["pca"]


def reasons(results: Group) -> Array:
    """Why each sample is flagged, where that is known."""
    judged, samples = verdicts(results), results.children["samples"]
    why = samples["alert"].copy() if "alert" in samples else np.full(len(samples["sample"]), "", object)
    for row, cause in zip(judged["worst_row"], judged["cause"], strict=True):
        why[row] = "; ".join(filter(None, [why[row], cause]))
    return why


def flagged_rows(results: Group) -> Array:
    """Failures before warnings, and the worst first."""
    judged = verdicts(results)
    place = np.full(len(judged["status"]), len(judged["worst_row"]))
    place[judged["worst_row"]] = np.arange(len(judged["worst_row"]))
    rows = np.flatnonzero(judged["status"] != "ok")
    return rows[np.lexsort((place[rows], judged["status"][rows] != "fail"))]


def unusual(results: Group) -> list[str]:
    judged, rows, why = verdicts(results), flagged_rows(results), reasons(results)
    status, most = judged["status"], MOST_NAMED[results.attrs["kind"]]
    if not len(rows):
        return [
            f"None: {'it is' if len(status) == 1 else f'all {len(status):,} are'} within the 95 % limits on T² and Q."
        ]
    failures = np.count_nonzero(status == "fail")
    lines = [
        f"Of {counted(len(status), 'sample')}, {failures:,} failed (past the 99 % limit, or with an alert) "
        f"and {len(rows) - failures:,} got a warning (past 95 %). "
        "With two charts, chance alone flags about one good sample in ten, and fails one in fifty."
    ]
    lines += [f"{status[row]:7} {judged['sample'][row]}: {why[row] or 'see its contributions'}" for row in rows[:most]]
    return lines + [f"{len(rows) - most:,} more are listed in the results file."] * (len(rows) > most)


def _input(results: Group) -> list[str]:
    samples = results.children["samples"]
    count, reference = len(samples["sample"]), np.count_nonzero(samples["in_reference"])
    line = f"Read {counted(count, 'sample')} ({results.attrs['formats']})"
    if "preprocess" in results.children:
        axis = results.children["preprocess"].children["0_input"].axis
        line += (
            f" of {counted(len(axis), 'variable')}: {listing(axis.values, 25)}"
            if axis.is_table
            else f" of {len(axis):,} points, {axis.extent}"
        )
    lines = [f"{line}.", *samples.attrs["notes"].splitlines()]
    if results.attrs["kind"] == "run" and reference < count:
        lines.append(f"Fitted on {reference:,} of them, and judged the other {count - reference:,} as new.")
    if "skipped_file" in samples:
        pairs = zip(samples["skipped_file"], samples["skipped_reason"], strict=True)
        lines += [
            f"Skipped {PurePath(*PurePath(file).parts[-2:])}: {why.rstrip('.')}." for file, why in islice(pairs, 20)
        ]
        if (more := len(samples["skipped_file"]) - 20) > 0:
            lines.append(f"Skipped {more:,} more, listed in the results file.")
    return lines


def _model(results: Group) -> list[str]:
    pca, samples = results.children["pca"], results.children["samples"]
    count, share = len(pca["component"]), pca["explained_variance_ratio"].sum()
    if results.attrs["kind"] == "apply":
        return [
            f"Judged against a model of {counted(pca.attrs['samples'], 'sample')} with "
            f"{counted(count, 'component')}. Nothing was refitted."
        ]
    states = list(results.children["preprocess"].children.items())[1:]
    stages = [name.partition("_")[2] for name, _ in states if not name.endswith("tidy")]
    lines = [f"Stages: {', '.join(stages) or 'none'}.", *filter(None, (state.attrs.get("note") for _, state in states))]
    if pca.attrs["gaps"]:
        lines.append(f"Fitted around {counted(pca.attrs['gaps'], 'gap')} by NIPALS.")
    if "replaced" in samples and samples["replaced"].any():
        lines.append(f"The transform replaced {counted(samples['replaced'].sum(), 'zero, negative or empty cell')}.")
    if pca["constant"].any():
        names = (
            listing(pca.axis.values[pca["constant"]])
            if pca.axis.is_table
            else counted(pca["constant"].sum(), "channel")
        )
        lines.append(f"Constant, and so without loading: {names}.")
    if "outlier" in samples:
        lines.append(f"The robust fit set aside: {listing(samples['sample'][samples['outlier']], 12) or 'none'}.")
    return [*lines, f"Kept {counted(count, 'component')} ({pca.attrs['rule']}), holding {share:.1%} of the variance."]


def _variance_table(pca: Group) -> list[str]:
    shares = pca["explained_variance_ratio"]
    rows = zip(pca["component"], pca["explained_variance"], shares, np.cumsum(shares), strict=True)
    lines = [f"  {f'PC{number}':5}{variance:12.5g}{share:9.2%}{total:11.2%}" for number, variance, share, total in rows]
    return [f"  {'':5}{'variance':>12}{'share':>9}{'together':>11}", *lines[:MOST_COMPONENT_ROWS]]
