"""Recipes: reading, checking, and writing back with every default filled in."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import yaml

from spectra.analyses import ANALYSES
from spectra.core.errors import DataError, UsageError, suggestion
from spectra.core.estimator import Registry
from spectra.decomposition.pca import PCA
from spectra.io.options import Input
from spectra.io.read import as_strings
from spectra.io.text import decode
from spectra.preprocessing import STAGES
from spectra.preprocessing.stage import Stage
from spectra.validation import replicate_column

if TYPE_CHECKING:
    from spectra.analyses.analysis import Analysis

KEYS = ("input", "preprocess", "pca", "analyses", "output")
GROUPS = (
    "samples",
    "preprocess",
    "table",
    "peaks",
    "preview",
    "traces",
    "images",
    "pca",
    "regions",
    "reference",
    "history",
)
MOST_BYTES = 1_000_000


class TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the parameters to interpret, so that `no`, `007` and `1e6` mean what they say."""

    yaml_implicit_resolvers = {
        start: [entry for entry in entries if entry[0].endswith(":null")]
        for start, entries in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [str(key.value) for key, _ in node.value]
        if repeated := next((key for place, key in enumerate(keys) if key in keys[:place]), None):
            raise yaml.MarkedYAMLError(problem=f"'{repeated}' is given twice", problem_mark=node.start_mark)
        return super().construct_mapping(node, deep)


@dataclass
class Recipe:
    input: Input = field(default_factory=Input)
    preprocess: list[Stage] | None = None  # None: the technique's default stages
    pca: PCA = field(default_factory=PCA)
    analyses: dict[str, Analysis] = field(default_factory=dict)  # by the name of their result group
    output: Path | None = None
    path: Path | None = None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            if os.path.getsize(path) > MOST_BYTES:
                raise UsageError("it is too large for a recipe.")
            recipe = cls.parse(decode(Path(path).read_bytes()), Path(path).parent)
        except OSError as error:
            raise UsageError(
                f"{path}: the recipe cannot be read ({error.strerror}). `spectra init` prints one."
            ) from None
        except (UsageError, DataError) as error:
            raise UsageError(f"{path}: {error}") from None
        recipe.path = Path(path)
        return recipe

    @classmethod
    def parse(cls, text: str, folder: Path = Path()) -> Self:
        try:
            return cls.of(yaml.load(text, TextLoader) or {}, folder)
        except yaml.YAMLError as error:
            line = f"line {mark.line + 1}: " if (mark := getattr(error, "problem_mark", None)) else ""
            raise UsageError(f"{line}{getattr(error, 'problem', error)}. Check the YAML; indent with spaces.") from None

    @classmethod
    def of(cls, entries: Any, folder: Path = Path()) -> Self:
        """Paths in the recipe are relative to `folder`."""
        entries = _mapping(entries, "a recipe")
        for key in entries.keys() - set(KEYS):
            raise UsageError(f"unknown key '{key}'. {suggestion(key, KEYS)}")
        options = _section(lambda params: Input(**params), entries, "input")
        options.paths = [str(folder / os.path.expanduser(path)) for path in as_strings(options.paths)]
        options.samples = options.samples and str(folder / os.path.expanduser(options.samples))
        stages = None if entries.get("preprocess") is None else _steps(entries["preprocess"], STAGES)
        analyses: dict[str, Analysis] = {}
        for analysis in _steps(entries.get("analyses") or [], ANALYSES):
            name = analysis.name or analysis.key
            if name in analyses or name in GROUPS:
                raise UsageError(
                    f"two results would be called '{name}'. Give one another name, as in {{name: {name}_2}}."
                )
            if analysis.space not in (None, "variables", "scores", *analyses):
                raise UsageError(
                    f"{name}: unknown space '{analysis.space}'. "
                    f"{suggestion(analysis.space, ['variables', 'scores', *analyses])}"
                )
            analyses[name] = analysis
        named = [
            replicate_column(options.replicates),
            options.pair,
            *(column for stage in stages or [] for column in stage.label_columns()),
            *(column for analysis in analyses.values() for column in analysis.label_columns()),
        ]
        choices = [choice for choice in (options.exclude, options.reference) if isinstance(choice, dict)]
        named += [column for choice in choices for column in choice]
        options.labels = list(dict.fromkeys([*options.labels, *filter(None, named)]))
        output = folder / os.path.expanduser(str(entries["output"])) if entries.get("output") else None
        return cls(options, stages, _section(PCA.from_recipe, entries, "pca"), analyses, output)

    def override(
        self, inputs: Sequence[str], samples: str | os.PathLike[str] | None, signal: Sequence[str] = ()
    ) -> None:
        """What is given beside a recipe replaces its own."""
        self.input.paths = list(inputs) or self.input.paths
        self.input.samples = os.fspath(samples) if samples else self.input.samples
        self.input.signal = list(signal) or self.input.signal

    def dump(self, stages: Sequence[Stage], pca: PCA) -> str:
        """The recipe as it was carried out."""
        options = self.input.model_dump() | {"paths": list(map(os.path.abspath, self.input.paths))}
        options["samples"] = self.input.samples and os.path.abspath(self.input.samples)
        entries = {
            "input": options,
            "preprocess": [{stage.key: stage.settings()} for stage in stages if stage.key in STAGES],
            "pca": pca.settings(),
            "analyses": [{analysis.key: analysis.settings()} for analysis in self.analyses.values()],
        }
        return yaml.safe_dump(_without_empty(entries), sort_keys=False, allow_unicode=True, default_flow_style=None)


def _without_empty(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_empty(item) for key, item in value.items() if item is not None}
    if isinstance(value, (list, tuple)):
        return list(map(_without_empty, value))
    return value.item() if hasattr(value, "item") else value


def _mapping(value: Any, what: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise UsageError(f"{what} takes keys with values, such as {{key: value}}, not {str(value)[:60]!r}.")
    return {str(key): item for key, item in (value or {}).items()}


def _section(create: Callable[[dict[str, Any]], Any], entries: dict[str, Any], name: str) -> Any:
    params = _mapping(entries.get(name), name)
    try:
        return create({key: _plain(value) for key, value in params.items()})
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from None


def _plain(value: Any) -> Any:
    """Recipes written as Python dictionaries may hold `Path` objects."""
    if isinstance(value, (list, tuple)):
        return list(map(_plain, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _steps(entries: Any, registry: Registry) -> list[Any]:
    if not isinstance(entries, list):
        raise UsageError(f"each {registry.noun} goes on a line of its own that starts with '- '.")
    steps = []
    for entry in entries:
        entry = {entry: None} if isinstance(entry, str) else _mapping(entry, f"a {registry.noun}")
        if len(entry) != 1:
            raise UsageError(
                f"a {registry.noun} is one name with its parameters, but {list(entry)} stand together. "
                "Indent the parameters."
            )
        [(key, params)] = entry.items()
        steps.append(registry.create(key, _mapping(params, key)))
    return steps
