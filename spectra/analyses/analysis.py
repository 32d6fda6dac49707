"""What every analysis is, and what it is given."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from pydantic import Field

from spectra.core.arrays import Array, as_text, column, folded, texts
from spectra.core.axis import Axis
from spectra.core.block import Block
from spectra.core.errors import DataError, UsageError, suggestion
from spectra.core.estimator import Estimator
from spectra.core.group import Group
from spectra.core.labelled import matched, to_block, to_blocks
from spectra.decomposition.pca import PCA
from spectra.preprocessing.stage import Stage
from spectra.validation import objects_of

Model = TypeVar("Model")
NO_LABEL = {"", "nan", "na", "n/a", "?", "-", "unknown"}


@dataclass(frozen=True)
class Study:
    """The samples at each step of a run. For sets too large for memory, the first three are the PCA scores."""

    table: Block  # in natural units
    prepared: Block  # before `stages`
    variables: Block  # after them
    stages: Sequence[Stage] = ()
    scale: Stage | None = None  # the last stage, if it only weights the variables
    scores: Block | None = None
    pca: PCA | None = None
    judged: Group | None = None  # the PCA's result
    replicates: str | None = None
    earlier: Mapping[str, Group] = field(default_factory=dict)  # results of the analyses before, by name

    @classmethod
    def of(cls, block: Block) -> Self:
        return cls(block, block, block)

    @property
    def is_on_scores(self) -> bool:
        return self.variables.axis.name in ("component", "factor")

    def column(self, name: str) -> Array:
        return column(self.prepared.coords, name)

    def objects(self) -> Array:
        return objects_of(self.column(self.replicates) if self.replicates else None, len(self.prepared))

    def on(self, block: Block) -> Self:
        """The same samples, described by `block` instead of their variables."""
        return replace(self, table=block, prepared=block, variables=block, stages=())

    def on_scores(self) -> Self:
        if self.scores is None:
            raise UsageError("space: scores needs the run's PCA. In Python, pass the scores themselves.")
        return self.on(self.scores)

    def on_result(self, name: str) -> Self:
        sources = [key for key, group in self.earlier.items() if "scores" in group]
        if name not in sources:
            raise UsageError(
                f"space: '{name}' is no earlier factor analysis. {suggestion(name, ['variables', 'scores', *sources])}"
            )
        scores = self.earlier[name]["scores"]
        return self.on(
            self.variables.having(values=scores, axis=Axis("factor", np.arange(1, scores.shape[1] + 1)), cells={})
        )


class Analysis(Estimator):
    """A subclass declares its parameters, and defines `analyse` and, if it can judge new samples, `extend`.

    `name` is that of its result group. `space` is "variables", "scores", or the name of an earlier factor analysis.
    """

    target: ClassVar[str] = ""  # the parameter that names the column which `y` stands for
    name: str | None = Field(None, pattern=r"^\w[\w -]*$")
    space: str | None = None

    def columns(self) -> list[str]:
        """The per-sample columns that it reads. They are never features."""
        return [getattr(self, self.target)] if self.target and getattr(self, self.target) else []

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"space": self.space}  # the result's own is in words

    def default_reference(self, coords: Mapping[str, Array]) -> Array | None:
        return None

    def analyse(self, study: Study) -> Group:
        raise NotImplementedError

    def extend(self, study: Study) -> Group | None:
        """The fitted analysis's answer for new samples."""
        return None

    def run(self, study: Study) -> Group:
        result = self.analyse(self._within(study))
        result.attrs["analysis"] = self.key
        return self.restore(result).state

    def apply(self, study: Study) -> Group | None:
        result = self.extend(self._within(study))
        if result is not None:
            result.attrs["analysis"] = self.key
        return result

    def _within(self, study: Study) -> Study:
        return study if self.space in (None, "variables", "scores") else study.on_result(str(self.space))

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """`y` stands for the label, response or group column. Rows with equal `groups` are replicates."""
        block, fitted = to_block(X), self
        if y is not None and self.target:
            fitted = self.model_copy(update={self.target: "y"})
            block = block.with_coords(y=self._target_values(y, len(block)))
        if groups is not None:
            block = block.with_coords(groups=texts(groups))
        result = fitted.run(replace(Study.of(block), replicates=None if groups is None else "groups"))
        result.children["input"] = Group().add_axis(block.axis)
        return self.restore(result)

    @property
    def result_(self) -> Any:
        """The result as an xarray Dataset."""
        return self.state.to_dataset()

    def judge(self, X: Any) -> Any:
        """The result for new samples, as an xarray Dataset."""
        return self._new(X).to_dataset()

    def _new(self, X: Any) -> Group:
        result = self.apply(Study.of(matched(to_blocks(X), self.state.children["input"].axis).gather()))
        if result is None:
            raise UsageError(f"{type(self).__name__} cannot place new samples. Fit it on all of them.")
        return result

    def _target_values(self, y: Any, count: int) -> Array:
        values = np.asarray(y)
        if values.shape != (count,):
            raise DataError(f"y has the shape {values.shape}, but there are {count} samples.")
        return texts("" if value is None else value for value in values) if values.dtype.kind in "OUT" else values


def classes_of(labels: Array) -> tuple[Array, Array]:
    """The sorted class names, and each sample's index among them or -1. Case and outer spaces do not count."""
    cells = as_text(labels)
    spellings: dict[str, str] = {}
    for spelling, _ in Counter(cells).most_common():
        if folded(spelling) not in NO_LABEL:
            spellings.setdefault(folded(spelling), spelling.strip())
    names = sorted(spellings.values(), key=None if labels.dtype == object or labels.dtype == bool else float)
    index = {cell: names.index(spellings[folded(cell)]) if folded(cell) in spellings else -1 for cell in set(cells)}
    return texts(names), np.array([index[cell] for cell in cells], int)


def require_at_most(count: int, most: int, what: str, remedy: str) -> None:
    if count > most:
        raise DataError(f"{what} is limited to {most:,} samples, and there are {count:,}. {remedy}")


def pack(model: Any) -> Group:
    """A named tuple of arrays, for saving."""
    group = Group()
    for name, values in model._asdict().items():
        group.add(name, " ".join(f"{name}_{place}" for place in range(np.ndim(values))), values)
    return group


def unpack(kind: type[Model], group: Group) -> Model:
    return kind(**{name: group[name][()] for name in group.variables})
