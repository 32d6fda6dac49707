"""The phases of a map, or the ingredients of a batch of mixtures."""

from functools import partial
from typing import Annotated, Any

import numpy as np
import xarray as xr
from pydantic import Field

from spectra.analyses.analysis import Analysis, as_dataset, from_dataset
from spectra.analyses.phases.compression import Compression, Sums, amounts, compression_of, has_counting_noise
from spectra.analyses.phases.naming import main_parts
from spectra.analyses.phases.unmixing import Cloud, find_phases, nonnegative
from spectra.analyses.study import Study
from spectra.core.arrays import Array, texts
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.core.engine import drawn_rows, gathered, mapped, per_sample, slabs, take, total
from spectra.core.errors import DataError, UsageError, counted
from spectra.core.labelled import along, axis_of, labels_of, numbered, over, reference_of, tree, unpacked
from spectra.core.places import is_cube, place_columns

MOST_PHASES, EXAMPLES = 30, 16
DRAWN, EXTREMES = 5000, 200  # rows that the phases are sought among: from everywhere, and at each end of each score
EMPTY = 0.1  # a sample with less of all phases together has none


class Phases(Analysis):
    """Unmix samples into phases whose spectra and abundances are not negative (MCR-ALS).

    It works on the values before any scaling, weighted for their counting noise. EDXRF spectra keep their continuum.

    Parameters
    ----------
    count : int, optional
        By default, as many as stand above the noise and differ from every mixture of the others, up to 12.
    name : str, optional
        Of its group in the results.
    space : {"variables"}, optional

    Attributes
    ----------
    abundance_ : ndarray of shape (samples, phases)
        About 1 where a sample is pure.
    spectra_ : ndarray of shape (phases, channels)
    label_ : ndarray
        Each sample's main phase, from 1, or 0 where it holds next to nothing.
    elements_ : ndarray
        The main elements, variables or peaks of each phase.
    share_ : ndarray
        Of the samples, or of a map's area, in which each phase is the main one.

    Examples
    --------
    >>> Phases().fit(spectra.read("map.bcf")).elements_  # doctest: +SKIP
    """

    key, phrase, needs_real_data = "phases", "unmixing by alternating non-negative least squares (MCR-ALS)", True
    tables = {"phase": ["elements", "share", "mean_abundance"]}
    count: Annotated[int, Field(ge=1, le=MOST_PHASES)] | None = None

    def check(self) -> None:
        if self.space not in (None, "variables"):
            raise UsageError("it compresses the variables itself, and scores are no amounts. Remove `space`.")

    def analyse(self, study: Study) -> xr.DataTree:
        data = study.table
        example = gathered(data[:EXAMPLES])
        sums = total(data, partial(Sums.of, has_counting_noise(example)))
        compression = compression_of(sums, example, self.count or 1)
        if (most := len(compression.directions)) < (self.count or 1):
            raise DataError(f"phases: these data hold at most {counted(most, 'phase')}. Lower `count`.")
        scores = study.store.keep(mapped(data, partial(_compressed, compression)))
        cloud = _cloud(scores)
        phases = find_phases(cloud, compression, self.count, example.axis.is_spectral)
        present = cloud.weights @ nonnegative(phases, cloud.scores)
        order = np.argsort(-present, kind="stable")
        # The full spectra are those that the scores predict, by least squares over every sample.
        products = total(data, partial(_with_scores, compression))
        spectra = np.maximum(phases[order] @ np.linalg.lstsq(products[:, :most], products[:, most:])[0], 0)
        exposure = present[order] * np.nanmedian(example.flags.get("divisor", 1))
        found = Chunk.of(spectra, example.axis).having(technique=example.technique).with_flags(divisor=exposure)
        described = over(f"phase {example.axis.name}", spectra=spectra)
        described |= over("phase", elements=texts(main_parts(found)))
        result = _unmixed(study, scores, phases[order], along(example.axis, described, units=example.units))
        model = as_dataset(compression).assign(over("phase score", phases=phases[order]))
        return tree(result, model=model)

    def extend(self, study: Study) -> xr.Dataset:
        model = self.state.children["model"].to_dataset(inherit=False)
        compression = from_dataset(Compression, model.drop_vars("phases"))
        known = self.state.to_dataset()
        described = along(axis_of(known), {name: known.variables[name] for name in ("spectra", "elements")})
        scores = mapped(study.table, partial(_compressed, compression))
        return _unmixed(study, scores, model["phases"].values, described.assign_attrs(units=known.attrs["units"]))

    def transform(self, X: Any) -> Array:
        """The abundances of new samples."""
        return self.judge(X)["abundance"].values

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """`fit`, then `abundance_`."""
        return self.fit(X).abundance_


def _compressed(compression: Compression, chunk: Chunk) -> Chunk:
    scores, variances = (one.astype(chunk.values.dtype) for one in compression.scores(chunk))
    axis = Axis("score", np.arange(scores.shape[1]))
    return chunk.having(values=scores, axis=axis, cells={"error": np.sqrt(variances)}, flags={})


def _with_scores(compression: Compression, chunk: Chunk) -> Array:
    """The products of the scores with themselves, and then with the channels."""
    scores, values = compression.scores(chunk)[0], amounts(chunk)
    scores[~(chunk.reference & np.isfinite(scores[:, 0]))] = 0
    if chunk.axis.is_table or not chunk.axis.is_spectral:
        scores[np.isnan(values).any(axis=1)], values = 0, np.nan_to_num(values)
    return np.hstack([scores.T @ scores, scores.T.astype(values.dtype) @ values])


def _cloud(scores: xr.DataArray) -> Cloud:
    """Rows from everywhere, and those at the ends of each score, where the rare phases are."""
    ends, tops, count = np.empty(0, int), np.empty((0, 2 * scores.shape[1])), 0
    for start, (part, reference) in slabs(scores.data, reference_of(scores)):
        used = np.flatnonzero(reference & np.isfinite(part[:, 0]))
        ends, tops = np.append(ends, start + used), np.vstack([tops, np.hstack([part[used], -part[used]])])
        place, count = max(len(ends) - EXTREMES, 0), count + len(used)
        if place:
            kept = (tops > np.partition(tops, place - 1, axis=0)[place - 1]).any(axis=1)
            ends, tops = ends[kept], tops[kept]
    rows = np.union1d(ends, drawn_rows(scores, DRAWN))
    chunk = unpacked(take(scores, rows))
    chunk, is_end = chunk.rows(chunk.measured), np.isin(rows, ends)[chunk.measured]
    weights = np.where(is_end, 1, (count - len(ends)) / max(int((~is_end).sum()), 1))
    return Cloud(chunk.values.astype(float), chunk.cells["error"].astype(float) ** 2, weights)


def _abundances(phases: Array, scores: Chunk) -> dict[str, Any]:
    found = nonnegative(phases, np.nan_to_num(scores.values).astype(float))
    label = np.where(found.sum(axis=1) > EMPTY, found.argmax(axis=1) + 1, 0).astype(np.int32)
    found[~scores.measured] = np.nan
    return over("sample phase", abundance=found.astype(scores.values.dtype)) | over("sample", label=label)


def _unmixed(study: Study, scores: xr.DataArray, phases: Array, described: xr.Dataset) -> xr.Dataset:
    result = study.store.keep(per_sample(scores, partial(_abundances, phases)))
    led, summed = np.zeros(len(phases) + 1), np.zeros(len(phases))
    for _, (abundance, label) in slabs(result["abundance"].data, result["label"].data):
        led += np.bincount(label, minlength=len(led))
        summed += np.nansum(abundance, axis=0, dtype=float)
    shares, means = led[1:] / len(scores), summed / len(scores)
    labels = labels_of(scores)
    whole = "area" if is_cube(labels) else "points" if place_columns(labels) else "samples"
    lines = [f"Unmixed into {counted(len(phases), 'phase')}:"] + [
        f"  {number}: {names or 'no lines'}; the main one in {_percent(share)} of the {whole}, "
        f"with a mean abundance of {mean:.2g}."
        for number, (names, share, mean) in enumerate(zip(described["elements"].values, shares, means, strict=True), 1)
    ]
    if led[0]:
        lines.append(f"Next to nothing is in {_percent(led[0] / len(scores))} of the {whole}.")
    result = result.assign_coords(described.coords).assign(described.data_vars)
    result = result.assign(numbered("phase", len(phases)) | over("phase", share=shares, mean_abundance=means))
    return result.assign_attrs(described.attrs, note="\n".join(lines))


def _percent(share: float) -> str:
    return f"{100 * share:.{3 if share >= 0.1 else 2}g} %"
