"""A map's unusual pixels, gathered into regions. Those that chance explains are left out."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from spectra.analyses.study import Study
from spectra.core.arrays import Array, texts
from spectra.core.engine import Fetch, gathered, slabs
from spectra.core.errors import counted
from spectra.core.labelled import numbered, over, reference_of
from spectra.core.places import FEWEST_SCATTERED, Map, Points, maps_of
from spectra.decomposition.contributions import explained
from spectra.decomposition.noise import as_judged
from spectra.preprocessing.chain import applied

CHANCE = 0.05  # that a map with nothing unusual is given a region
USUAL_RATES = 0.02, 0.1  # of pixels that fail by chance: with two limits of 99 %, and at most
SHAPES = 4.06  # by which the shapes that a patch can have multiply with each further pixel
FEWEST_FOR_TAIL, MOST_FLAGGED = 40, 500_000
CAUTION = 1.5  # for a tail that is followed far beyond the pixels that show it
MOST_REGIONS, MOST_LISTED = 50, 12
EXAMPLES = 16  # pixels whose mean names a region's cause
COLUMNS = ("y", "x", "y_min", "y_max", "x_min", "x_max", "excess")


class Region(NamedTuple):
    within: Map
    rows: Array
    places: Array  # y and x of each row
    ratios: Array  # their T² and Q, over the 99 % limits

    @property
    def excess(self) -> Array:
        return self.ratios.max(axis=1)


def regions_group(study: Study, fetch: Fetch) -> dict[str, xr.Dataset]:
    """Empty unless the samples are a map. `fetch` is a quick way to rows of `study.prepared`."""
    maps = maps_of(study.prepared)
    if not maps or study.judged is None or "within" in study.judged.attrs:
        return {}
    if isinstance(maps[0], Points) and len(maps[0].y) < FEWEST_SCATTERED:  # few enough to be named one by one
        return {}
    limits = np.array([study.judged[f"{name}_limit"].values for name in ("t2", "q")])
    if np.isnan(limits).all():
        return {}
    regions: list[Region] = []
    count = scattered = 0
    for one in maps:
        flagged, failed = _flagged(one, study.judged, reference_of(study.prepared))
        found = _beyond_chance(flagged, failed, limits, len(maps))
        count, scattered = count + len(found), scattered + len(flagged.rows) - sum(map(len, found))
        strongest = sorted(found, key=lambda members: -flagged.ratios[members].max(axis=1).sum())[:MOST_REGIONS]
        regions += [Region(one, *(part[members] for part in flagged[1:])) for members in strongest]
    regions = sorted(regions, key=lambda region: -region.excess.sum())[:MOST_REGIONS]
    causes = _causes(study, regions, limits, fetch) if regions else []
    lines = [_heading(maps, count)]
    lines += [_in_words(one, cause, study, len(maps) > 1) for one, cause in zip(regions, causes, strict=True)]
    del lines[MOST_LISTED + 1 :]
    if count > MOST_LISTED:
        lines.append(f"{count - MOST_LISTED:,} more are weaker. The results file lists the first {len(regions)}.")
    if scattered:
        expected = USUAL_RATES[0] * len(study.prepared)
        lines.append(f"Not listed: {counted(scattered, 'scattered failure')}. Chance gives about {expected:,.0f}.")
    figures = np.reshape([_figures(region) for region in regions], (-1, len(COLUMNS)))
    variables = over("region", **dict(zip(COLUMNS, figures.T, strict=True)), cause=texts(causes))
    variables |= over("region", pixels=np.array([len(region.rows) for region in regions], int))
    variables |= over("region", map=texts(region.within.name for region in regions)) | numbered("region", len(regions))
    return {"regions": xr.Dataset(variables, attrs={"note": "\n".join(lines)})}


def _flagged(one: Map, judged: xr.Dataset, reference: Any) -> tuple[Region, int]:
    """The pixels that fail, or of very many the worst, and how many there are."""
    arrays = as_judged(judged, "t2").data, as_judged(judged, "q").data, judged["status"].data, reference
    own, new = ([judged[f"{name}_limit{kind}"].values[1] for name in ("t2", "q")] for kind in ("", "_new"))
    table, count = np.empty((0, 5)), 0
    for start, (t2, q, status, fitted, y, x) in slabs(*(array[one.rows] for array in arrays), one.y, one.x):
        rows = np.flatnonzero(status == "fail")
        ratios = np.nan_to_num(np.c_[t2[rows], q[rows]] / np.where(fitted[rows, None], own, new), posinf=1e9)
        table, count = np.vstack([table, np.c_[start + rows, y[rows], x[rows], ratios]]), count + len(rows)
        if len(table) > MOST_FLAGGED:
            table = table[np.sort(np.argsort(-table[:, 3:].max(axis=1), kind="stable")[:MOST_FLAGGED])]
    rows = table[:, 0].astype(int)
    rows = rows + one.rows.start if isinstance(one.rows, slice) else one.rows[rows]
    return Region(one, rows, table[:, 1:3], table[:, 3:]), count


def _beyond_chance(flagged: Region, failed: int, limits: Array, maps: int) -> list[Array]:
    """The patches of neighbours that are too large for chance, or hold a pixel that lies too far out."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    if not failed:
        return []
    size, trials = len(flagged.rows), len(flagged.within.y) * maps / CHANCE
    pairs = KDTree(flagged.places / flagged.within.reach).query_pairs(1, output_type="ndarray")
    patch = connected_components(coo_array((np.ones(len(pairs), bool), pairs.T), (size, size)), directed=False)[1]
    # Chance shows in the pixels that fail alone, and a quarter as many again have a neighbour that fails too.
    alone = int(np.count_nonzero(np.bincount(patch) == 1))
    rate = np.clip(1.25 * alone / max(len(flagged.within.y) - failed + alone, 1), *USUAL_RATES)
    fewest = np.log(trials) / -np.log(SHAPES * rate)
    is_large = np.bincount(patch) >= fewest
    furthest = _furthest_by_chance(flagged.ratios[~is_large[patch]], limits, trials)
    has_alert = flagged.excess <= 1
    stands = is_large | (np.bincount(patch, (flagged.ratios > furthest).any(axis=1) | has_alert) > 0)
    members = np.flatnonzero(stands[patch])
    members = members[np.argsort(patch[members], kind="stable")]
    return np.split(members, np.flatnonzero(np.diff(patch[members])) + 1) if len(members) else []


def _furthest_by_chance(scattered: Array, limits: Array, trials: float) -> Array:
    """For T² and Q, over the 99 % limit. Their tails are taken as power laws, which errs towards silence."""
    # From the 95 % to the 99 % limit the chance falls fivefold. Few counts make the far tail heavier than that.
    of_limits = np.log(limits[:, 1] / limits[:, 0]) / np.log(5)
    tails = [np.log(ratios[ratios > 1]) for ratios in scattered.T]
    observed = [np.quantile(tail, 0.75) / np.log(4) if len(tail) >= FEWEST_FOR_TAIL else 0 for tail in tails]
    return np.exp(CAUTION * np.fmax(of_limits, observed) * np.log(USUAL_RATES[0] * trials))


def _causes(study: Study, regions: list[Region], limits: Array, fetch: Fetch) -> list[str]:
    assert study.pca is not None
    worst = [np.argsort(-region.excess, kind="stable")[:EXAMPLES] for region in regions]
    chosen = [region.rows[own] for region, own in zip(regions, worst, strict=True)]
    rows = np.sort(np.concatenate(chosen))
    examples = gathered(applied(study.stages, fetch(rows)))
    weight, causes = study.weighting.weight_ if study.weighting else None, []
    for region, own, places in zip(regions, worst, map(rows.searchsorted, chosen), strict=True):
        ratios = region.ratios[own].max(axis=0) * limits[:, 1] / limits[:, 0]
        [cause] = explained(study.pca, examples.values[places].mean(axis=0)[None], ratios[:, None], weight)["cause"][1]
        alert = examples.flags["alert"][places[0]] if "alert" in examples.flags else ""
        causes.append("; ".join(filter(None, [alert, cause])))
    return causes


def _figures(region: Region) -> list[Any]:
    (y, x), lows, highs = region.places.mean(axis=0), region.places.min(axis=0), region.places.max(axis=0)
    return [y, x, lows[0], highs[0], lows[1], highs[1], region.excess.max()]


def _heading(maps: list[Map], count: int) -> str:
    first, found = maps[0], counted(count, "unusual region") if count else "no unusual region"
    if len(maps) > 1:
        return f"The {len(maps)} maps have {found}."
    if isinstance(first, Points):
        return f"The map of {len(first.y):,} points has {found}."
    size = ", each {:.4g} by {:.4g} µm,".format(*first.pixel_um) if first.pixel_um else ""
    return "The map of {:,} rows by {:,} columns of pixels{} has {}.".format(*first.shape, size, found)


def _in_words(region: Region, cause: str, study: Study, with_name: bool) -> str:
    within, (y, x), count = region.within, region.places.mean(axis=0), len(region.rows)
    if isinstance(within, Points):
        name = np.asarray(study.prepared["sample"].data[region.rows[region.excess.argmax()]])
        text = f"At y={y:.6g}, x={x:.6g}{f' {within.units}'.rstrip()}, {counted(count, 'point')} (such as {name})"
    else:
        area = f" ({_area(count * np.prod(within.pixel_um))})" if within.pixel_um else ""
        text = f"At y={y:.0f}, x={x:.0f}{f' of {within.name}' if with_name else ''}, {counted(count, 'pixel')}{area}"
    return f"{text}: {cause or 'see its contributions'}"


def _area(square_um: float) -> str:
    return f"{square_um:.3g} µm²" if square_um < 1000 else f"{square_um / 1e6:.3g} mm²"
