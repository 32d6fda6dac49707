"""What every analysis is."""

from collections import Counter
from collections.abc import Callable, Mapping
from copy import copy
from inspect import signature
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import xarray as xr
from pydantic import Field

from spectra.analyses.study import Study
from spectra.core.arrays import Array, as_text, folded, texts
from spectra.core.engine import drawn, first_marked
from spectra.core.errors import DataError, UsageError, listing
from spectra.core.estimator import Estimator
from spectra.core.inputs import plain
from spectra.core.labelled import Group, labels_of, tree
from spectra.core.scheduling import compute, one_blas_thread
from spectra.core.store import Store
from spectra.decomposition.replicates import replicates_in_words, with_replicate_sets

NO_LABEL = {"", "nan", "n/a", "?", "-", "unknown", "unassigned"}


class Analysis(Estimator):
    """A subclass declares its parameters, and defines `analyse` and, if it can judge new samples, `extend`.

    `name` is that of its result group. `space` is "variables", "scores", or the name of an earlier factor analysis.
    """

    target: ClassVar[str] = ""  # the parameter that names the column which `y` stands for
    needs_numbers: ClassVar[bool] = True
    tables: ClassVar[dict[str, list[str] | None]] = {}  # what the report lists, for each dimension; None for all
    name: Annotated[str, Field(pattern=r"^\w[\w -]*$")] | None = None
    space: str | None = None

    @property
    def is_linear(self) -> bool:
        """Whether its answer is defined on the values as they are, so that a default recipe may only scale them."""
        return False

    def label_columns(self) -> list[str]:
        """The per-sample columns that it reads. They are never features."""
        return [getattr(self, self.target)] if self.target and getattr(self, self.target) else []

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"space": self.space}  # the result's own is in words

    def default_reference(self, labels: Mapping[str, Array]) -> Array | None:
        return None

    def classes_in(self, labels: Mapping[str, Array]) -> Array | None:
        """Each sample's class or -1, if it learns classes. A whole class is never taken for a set of replicates."""
        return None

    def analyse(self, study: Study) -> xr.DataTree:
        """The result. What `extend` needs goes in its child `model`."""
        raise NotImplementedError

    def extend(self, study: Study) -> xr.Dataset | None:
        """The fitted analysis's answer for new samples."""
        return None

    def run(self, study: Study) -> xr.DataTree:
        with one_blas_thread():  # large work goes to Dask's threads, and the rest is many small products
            result = self.analyse(self._within(study))
        result.attrs["analysis"] = self.key
        return self.restore(result).state

    def apply(self, study: Study) -> xr.DataTree | None:
        study, model = self._within(study), self.state.children.get("model")
        if model is not None and model.attrs.get("on_scores") and not study.is_on_scores:
            study = study.on_scores()
        result = self.extend(study)
        return None if result is None else tree(result.assign_attrs(analysis=self.key))

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Carry out the analysis. `result_` then holds all that it found.

        Parameters
        ----------
        X : DataArray, Dask array, DataFrame or ndarray
            Samples in rows.
        y : array, optional
            Stands for the label, response or group column.
        groups : array, optional
            Rows with equal values are replicates, and are held out together. By default, plain ones are noticed.
        """
        data, fitted = self._first_input(X), copy(self)
        if y is not None and self.target:
            setattr(fitted, self.target, "y")
            data = data.assign_coords(y=("sample", plain(self._target_values(y, len(data)))))
        elif self.kind and not self.label_columns():
            raise UsageError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if groups is None:
            data = with_replicate_sets(data, drawn(data), [], fitted.classes_in(labels_of(data)))[0]
        else:
            data = data.assign_coords(groups=("sample", texts(groups)))
        with Store() as store:
            study = Study(data, store, replicates=None if groups is None else "groups")
            result = fitted.run(study).compute()
        noticed = replicates_in_words(data, "pass groups to fit")
        result.attrs["note"] = "\n".join([result.attrs["note"], *noticed])
        return self.restore(result)

    @property
    def result_(self) -> xr.Dataset:
        """The result as an xarray Dataset."""
        return self.state.to_dataset()

    def judge(self, X: Any) -> xr.Dataset:
        """The result for new samples, as an xarray Dataset."""
        with Store() as store:
            result = self.apply(Study(self._later_input(X), store))
            if result is None:
                raise UsageError(f"{type(self).__name__} cannot place new samples. Fit it on all of them.")
            return result.to_dataset().compute()

    def _within(self, study: Study) -> Study:
        return study if self.space in (None, "variables", "scores") else study.on_result(str(self.space))

    def _target_values(self, y: Any, count: int) -> Array:
        from sklearn.utils import column_or_1d

        if np.asarray(y).shape not in ((count,), (count, 1)):
            raise DataError(f"y has the shape {np.asarray(y).shape}, but there are {count} samples.")
        return column_or_1d(np.asarray(y), warn=True)


def classes_of(labels: Array) -> tuple[Array, Array]:
    """The sorted class names, and each sample's index among them or -1. Case and outer spaces do not count."""
    cells = as_text(labels)
    spellings: dict[str, str] = {}
    counts = Counter(cells)
    no_label = NO_LABEL - {"-"} if "+" in map(folded, counts) else NO_LABEL  # as in a factorial design
    for spelling, _ in counts.most_common():
        if folded(spelling) not in no_label:
            spellings.setdefault(folded(spelling), spelling.strip())
    names = sorted(spellings.values(), key=None if labels.dtype == object or labels.dtype == bool else float)
    places = {folded(name): place for place, name in enumerate(names)}
    index = {cell: places.get(folded(cell), -1) for cell in set(cells)}
    return texts(names), np.array([index[cell] for cell in cells], int)


def require_at_most(count: int, most: int, what: str, remedy: str) -> None:
    if count > most:
        raise DataError(f"{what} is limited to {most:,} samples, and there are {count:,}. {remedy}")


def one_feature(variables: int) -> str:
    """The words that scikit-learn's conventions ask of an error about a single column."""
    return " (n_features=1)" if variables == 1 else ""


def list_marked(
    result: xr.Dataset, marks: Any, most: int, describe: Callable[..., object] = lambda sample: sample
) -> tuple[str, int]:
    """The first of the marked samples in words, and how many there are. `describe` takes variables by their names."""
    rows, count = first_marked(marks, most)
    columns = compute(*(result.variables[name].data[rows] for name in signature(describe).parameters)) if count else ()
    return listing((describe(*cells) for cells in zip(*columns, strict=True)), most, count), count


def as_dataset(parts: Any) -> xr.Dataset:
    """A named tuple of arrays, for saving."""
    arrays = zip(parts._fields, parts, strict=True)
    return xr.Dataset({name: ([f"{name}_{place}" for place in range(np.ndim(one))], one) for name, one in arrays})


def from_dataset[Parts](kind: type[Parts], saved: Group) -> Parts:
    return kind(**{str(name): one.values[()] for name, one in saved.data_vars.items()})
