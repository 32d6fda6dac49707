"""Noticing rows that are plainly shots of one object: a few, far nearer to each other than to any other row."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk, cached_rows
from spectra.core.engine import gathered
from spectra.core.errors import counted
from spectra.core.labelled import flags_of, packed, reference_of, unpacked
from spectra.core.scheduling import compute
from spectra.decomposition.solvers.choice import leading
from spectra.decomposition.solvers.exact import observed_mean
from spectra.preprocessing.chain import applied, fit_stages
from spectra.preprocessing.stage import Stage
from spectra.validation import REPLICATE_SET

# How much further than its 1st, 2nd, ... neighbour a row's next one must be, for those to be its replicates.
# Six rows or more may as well be a small source, and need more.
GAPS = np.array([2, 2, 2, 2, 8, 8, 8, 8, 8])
USUAL_MATES = 4
NAMESAKES = 0.7  # of the gap, which is enough among rows of one name
REACH = 1.4  # times the usual distance between replicates
FEWEST_SETS = 5
FEWEST_VARIABLES = 3
PROBE_ROWS = 256
SCORES = 10


def with_replicate_sets(
    prepared: xr.DataArray, sample: xr.DataArray, stages: Sequence[Stage], classes: Array | None = None
) -> tuple[xr.DataArray, xr.DataArray]:
    """The data, and the reference rows drawn from them, flagged if there are any. Only a set drawn whole is searched.

    `classes` numbers each row's known class. A whole class is never taken for one object.
    """
    if REPLICATE_SET in flags_of(prepared) or len(sample) < 2 * FEWEST_SETS:
        return prepared, sample
    reference, chunk = np.flatnonzero(compute(reference_of(prepared))[0]), gathered(sample)
    if len(reference) != len(chunk) or not chunk.reference.any():
        return prepared, sample
    usable = np.flatnonzero(chunk.reference & chunk.measured)
    rows, chunk = reference[usable], chunk.rows(usable)
    sets = replicate_sets(
        _points(chunk, stages), chunk.coords.get("given_name"), None if classes is None else classes[rows]
    )
    if sets is None:
        return prepared, sample
    objects = np.arange(len(prepared))
    objects[rows] = rows[np.unique(sets, return_index=True)[1]][sets]
    return flagged(prepared, objects), flagged(sample, objects[reference])


def flagged(data: xr.DataArray, objects: Array) -> xr.DataArray:
    return packed(unpacked(data).with_flags(**{REPLICATE_SET: objects}))


def replicates_in_words(sample: xr.DataArray) -> list[str]:
    if REPLICATE_SET not in flags_of(sample):
        return []
    sizes = np.bincount(flags_of(sample)[REPLICATE_SET])
    return [
        f"{counted(sizes[sizes > 1].sum(), 'row')} look like replicates of {counted(np.sum(sizes > 1), 'object')}, so "
        "each object's rows are held out together. To overrule that, name their column in input.replicates, "
        "or write replicates: none."
    ]


def replicate_sets(points: Array, names: Array | None = None, classes: Array | None = None) -> Array | None:
    """A number for each row, from 0, which replicates share. None where there are no more than chance would make."""
    count = len(points)
    if count < 2 * FEWEST_SETS or points.shape[1] < FEWEST_VARIABLES:
        return None
    if _mates(points, np.arange(count)[:: count // PROBE_ROWS + 1], names)[1][:, 0].mean() < 0.15:
        return None
    neighbours, mates, nearest = _mates(points, np.arange(count), names)
    sets = _sets(neighbours, mates, "strong", classes)
    _, first, sizes = np.unique(sets, return_index=True, return_counts=True)
    # Where objects vary in few directions, many lie close together by chance.
    if np.sum(sizes > 1) < FEWEST_SETS or np.mean(sizes[sets] > 1) < _share_needed(points[first]):
        return None
    # It is now known how close replicates lie, and a lone row that close to another needs no gap.
    alone = sizes[sets] == 1
    mates &= sets[neighbours] == sets[:, None]
    mates[:, 0] |= alone & (nearest <= REACH * np.median(nearest[~alone]))
    return _sets(neighbours, mates, "weak", classes)


def _sets(neighbours: Array, mates: Array, connection: str, classes: Array | None) -> Array:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = len(mates)
    links = coo_array((np.ones(mates.sum()), (np.nonzero(mates)[0], neighbours[mates])), (count, count))
    sets = connected_components(links, connection=connection)[1]
    if classes is not None:
        sets = np.where(makes_whole_class(sets, classes), count + np.arange(count), sets)
    return np.unique(sets, return_inverse=True)[1]


def _points(chunk: Chunk, stages: Sequence[Stage]) -> Array:
    """Autoscaled variables, or the leading scores of spectra, whose channels hold mostly noise."""
    if not len(chunk):
        return np.empty((0, 0))
    some, fresh = chunk.spread(PROBE_ROWS), [stage.unfitted() for stage in stages]
    fit_stages(fresh, some, some)
    values = applied(fresh, chunk).values
    centred = np.nan_to_num(values - observed_mean(values).astype(values.dtype), copy=False, posinf=0, neginf=0)
    centred /= np.abs(centred).max() or 1
    if chunk.axis.is_spectral and min(centred.shape) > SCORES:
        return centred @ leading(centred[:: len(centred) // PROBE_ROWS + 1], SCORES, 1e-2).loadings.T.astype(float)
    spread = centred.std(axis=0, dtype=float)
    return centred[:, spread > 1e-12] / spread[spread > 1e-12]


def _nearest(points: Array, rows: Array, count: int) -> tuple[Array, Array]:
    """The nearest other rows to each of these, and their distances."""
    lengths = np.vecdot(points, points)
    neighbours, distances = np.empty((len(rows), count), int), np.empty((len(rows), count))
    for part in cached_rows(np.broadcast_to(0, (len(rows), len(points)))):
        squares = lengths[rows[part], None] + lengths - 2 * points[rows[part]] @ points.T
        squares[np.arange(len(squares)), rows[part]] = np.inf
        near = np.argpartition(squares, count - 1, axis=1)[:, :count]
        neighbours[part] = np.take_along_axis(near, np.take_along_axis(squares, near, 1).argsort(axis=1), 1)
        distances[part] = np.take_along_axis(squares, neighbours[part], 1)
    return neighbours, np.sqrt(np.maximum(distances, 1e-12 * lengths.mean() + 1e-300))


def _mates(points: Array, rows: Array, names: Array | None) -> tuple[Array, Array, Array]:
    """The nearest neighbours of these rows, which of them lie before a gap, and the distance of the first."""
    neighbours, distances = _nearest(points, rows, min(len(GAPS) + 1, len(points) - 1))
    neighbours, needed = neighbours[:, :-1], GAPS[: neighbours.shape[1] - 1]
    if names is not None:
        needed = needed * np.where(np.cumprod(names[neighbours] == names[rows, None], axis=1), NAMESAKES, 1)
    gaps = distances[:, 1:] >= needed * distances[:, :-1]
    gaps[gaps[:, :USUAL_MATES].any(axis=1), USUAL_MATES:] = False  # a wider gap beyond is that around a source
    return neighbours, np.logical_or.accumulate(gaps[:, ::-1], axis=1)[:, ::-1], distances[:, 0]


def makes_whole_class(sets: Array, classes: Array) -> Array:
    """For each row, whether its set holds all of its class."""
    _, both, together = np.unique(np.column_stack([sets, classes]), axis=0, return_inverse=True, return_counts=True)
    return (classes >= 0) & (together[both.ravel()] == np.bincount(classes + 1)[classes + 1])


def _share_needed(objects: Array) -> float:
    """Of the rows. It falls with the number of directions that the objects vary in, which their neighbours show."""
    distances = _nearest(objects, np.arange(len(objects))[:: len(objects) // (4 * PROBE_ROWS) + 1], 2)[1]
    dimension = np.log(2) / max(np.median(np.log(distances[:, 1] / distances[:, 0])), 1e-3)
    return float(np.interp(dimension, [2.5, 6], [0.9, 0.25]))
