"""Noticing rows that are plainly shots of one object: a few that are nearer to each other than to other rows."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from spectra.core.arrays import Array, as_text
from spectra.core.chunk import Chunk, cached_rows
from spectra.core.engine import first_marked, gathered
from spectra.core.errors import counted
from spectra.core.labelled import flags_of, packed, reference_of, unpacked
from spectra.decomposition.solvers.choice import leading
from spectra.decomposition.solvers.exact import observed_mean
from spectra.preprocessing.chain import applied, fit_stages
from spectra.preprocessing.stage import Stage
from spectra.validation import REPLICATE_SET

# How much further than its 1st, 2nd, ... neighbour a row's next one must be, for those to be its replicates.
# Six rows or more may as well be a small source, and need more.
GAPS = np.array([2, 2, 2, 2, 8, 8, 8, 8, 8])
USUAL_SHOTS, MOST_SHOTS = 5, 10
USUAL_MATES = USUAL_SHOTS - 1
# For each number of shots, the share of rows that chance may leave in closed circles of nearest neighbours.
CLOSED_BY_CHANCE = {5: 0.2, 4: 0.25, 3: 0.35, 2: 0.67}
PLAIN_RHYTHM = 3.5
LEAST_HELD = 0.25  # of the rows, whose nearest neighbour is in their own set
REACH = 1.4  # times the usual distance between replicates
FEWEST_SETS, FEWEST_LOOSE_SETS = 5, 10
MOST_WITHOUT_ORDER = 2000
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
    (reference, count), chunk = first_marked(reference_of(prepared), len(sample)), gathered(sample)
    if count != len(chunk) or not chunk.reference.any():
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


def replicates_in_words(
    sample: xr.DataArray, remedy: str = "name their column in input.replicates, or write replicates: none"
) -> list[str]:
    if REPLICATE_SET not in flags_of(sample):
        return []
    sizes = np.bincount(flags_of(sample)[REPLICATE_SET])
    return [
        f"{counted(sizes[sizes > 1].sum(), 'row')} look like replicates of {counted(np.sum(sizes > 1), 'object')}, so "
        f"each object's rows are held out together. To overrule that, {remedy}."
    ]


def replicate_sets(points: Array, names: Array | None = None, classes: Array | None = None) -> Array | None:
    """A number for each row, from 0, which replicates share. None where there are no more than chance would make."""
    if len(points) < 2 * FEWEST_SETS or points.shape[1] < FEWEST_VARIABLES:
        return None
    probe = np.arange(len(points))[:: len(points) // PROBE_ROWS + 1]
    neighbours, distances = _nearest(points, probe, MOST_SHOTS)
    if _before_gap(distances)[:, 0].mean() >= 0.15 and (sets := _tight_sets(points, classes)) is not None:
        return sets
    for proposed in _loose_sets(points, names, classes):
        sets = _apart_from_classes(proposed, classes)
        holds_neighbours = np.mean(sets[neighbours[:, 0]] == sets[probe]) >= LEAST_HELD
        if holds_neighbours and np.sum(np.bincount(sets) > 1) >= FEWEST_LOOSE_SETS:
            return sets
    return None


def _tight_sets(points: Array, classes: Array | None) -> Array | None:
    """Of any sizes, each with a gap around it."""
    neighbours, distances = _nearest(points, np.arange(len(points)), MOST_SHOTS)
    neighbours, mates = neighbours[:, :-1], _before_gap(distances)
    sets = _apart_from_classes(_linked(neighbours, mates, "strong"), classes)
    _, first, sizes = np.unique(sets, return_index=True, return_counts=True)
    # Where objects vary in few directions, many lie close together by chance.
    if np.sum(sizes > 1) < FEWEST_SETS or np.mean(sizes[sets] > 1) < _share_needed(points[first]):
        return None
    return _apart_from_classes(_with_strays(neighbours, distances, sets[neighbours] == sets[:, None]), classes)


def _loose_sets(points: Array, names: Array | None, classes: Array | None) -> Iterator[Array]:
    """Without a gap, it takes a plan of measuring to show them: a name for each object, or equally many shots."""
    count = len(points)
    if names is not None:
        _, sets, sizes = np.unique(as_text(names), return_inverse=True, return_counts=True)
        yield np.where(sizes[sets] <= USUAL_SHOTS, sets, count + np.arange(count))
    if shots := _shots_in_a_row(points, USUAL_SHOTS if classes is None else MOST_SHOTS):
        yield np.arange(count) // shots
    if count > MOST_WITHOUT_ORDER:
        return
    neighbours, distances = _nearest(points, np.arange(count), USUAL_MATES)
    for shots, by_chance in CLOSED_BY_CHANCE.items():
        circles = np.sort(np.column_stack([np.arange(count), neighbours[:, : shots - 1]]), axis=1)
        closed = (circles[circles] == circles[:, None]).all(axis=(1, 2))  # all of them have the same nearest rows
        if classes is not None:  # a class of this size is no evidence
            closed &= ~makes_whole_class(circles[:, 0], classes)
        if closed.mean() > by_chance + 1.5 / np.sqrt(count):
            yield _with_strays(neighbours, distances, closed[:, None] & (np.arange(USUAL_MATES) < shots - 1))


def _shots_in_a_row(points: Array, most: int) -> int:
    """After how many rows there always comes a long step, or 0.

    Groups of twelve also make a rhythm of two, three and four, so the steps between longer groups are set aside.
    """
    steps = pd.Series(np.linalg.norm(np.diff(points, axis=0), axis=1))
    periods = [period for period in range(2, len(points) // 2) if len(points) % period == 0]
    while periods:
        rhythm, period = max((_rhythm(steps, period), period) for period in periods)
        if rhythm <= PLAIN_RHYTHM:
            break
        if period <= most:
            return period
        steps = steps[(steps.index + 1) % period > 0]
        periods = [other for other in periods if other % period]
    return 0


def _rhythm(steps: pd.Series, period: int) -> float:
    """By how many standard errors the step after every so many rows outranks the others."""
    ranks, is_last = steps.rank(pct=True).to_numpy(), (steps.index + 1) % period == 0
    between, within = ranks[is_last], ranks[~is_last]
    return (between.mean() - within.mean()) / np.sqrt((1 / len(between) + 1 / len(within)) / 12)


def _with_strays(neighbours: Array, distances: Array, mates: Array) -> Array:
    """Sets of mates. They show how close replicates lie, and a lone row that close to another joins it."""
    alone, nearest = ~mates.any(axis=1), distances[:, 0]
    mates[:, 0] |= alone & (nearest <= REACH * np.median(nearest[~alone]))
    return _linked(neighbours, mates, "weak")


def _linked(neighbours: Array, mates: Array, connection: str) -> Array:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(mates.sum()), (np.nonzero(mates)[0], neighbours[mates])), (len(mates), len(mates)))
    return connected_components(links, connection=connection)[1]


def _apart_from_classes(sets: Array, classes: Array | None) -> Array:
    """Numbered from 0, with those undone that hold a whole class."""
    if classes is not None:
        sets = np.where(makes_whole_class(sets, classes), -1 - np.arange(len(sets)), sets)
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
    lengths, count = np.vecdot(points, points), min(count, len(points) - 1)
    neighbours, distances = np.empty((len(rows), count), int), np.empty((len(rows), count))
    for part in cached_rows(np.broadcast_to(0, (len(rows), len(points)))):
        squares = lengths[rows[part], None] + lengths - 2 * points[rows[part]] @ points.T
        squares[np.arange(len(squares)), rows[part]] = np.inf
        near = np.argpartition(squares, count - 1, axis=1)[:, :count]
        neighbours[part] = np.take_along_axis(near, np.take_along_axis(squares, near, 1).argsort(axis=1), 1)
        distances[part] = np.take_along_axis(squares, neighbours[part], 1)
    return neighbours, np.sqrt(np.maximum(distances, 1e-12 * lengths.mean() + 1e-300))


def _before_gap(distances: Array) -> Array:
    """Which of each row's nearest neighbours, but for the last, have a gap beyond them."""
    gaps = distances[:, 1:] >= GAPS[: distances.shape[1] - 1] * distances[:, :-1]
    gaps[gaps[:, :USUAL_MATES].any(axis=1), USUAL_MATES:] = False  # a wider gap beyond is that around a source
    return np.logical_or.accumulate(gaps[:, ::-1], axis=1)[:, ::-1]


def makes_whole_class(sets: Array, classes: Array) -> Array:
    """For each row, whether its set holds all of its class."""
    _, both, together = np.unique(np.column_stack([sets, classes]), axis=0, return_inverse=True, return_counts=True)
    return (classes >= 0) & (together[both.ravel()] == np.bincount(classes + 1)[classes + 1])


def _share_needed(objects: Array) -> float:
    """Of the rows. It falls with the number of directions that the objects vary in, which their neighbours show."""
    distances = _nearest(objects, np.arange(len(objects))[:: len(objects) // (4 * PROBE_ROWS) + 1], 2)[1]
    dimension = np.log(2) / max(np.median(np.log(distances[:, 1] / distances[:, 0])), 1e-3)
    return float(np.interp(dimension, [2.5, 6], [0.9, 0.25]))
