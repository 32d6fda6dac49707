"""Chunks on scratch disk. Each is written under a temporary name, so one that is there is whole."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import Any

import numpy as np

from spectra.core.arrays import Array
from spectra.core.engine import summed
from spectra.core.errors import DataError
from spectra.core.graphs import Cost, boxed, chunkwise, from_parts, from_pieces
from spectra.core.moments import Moments
from spectra.core.scheduling import compute


def spilled(arrays: dict[Any, Any], measures: Any, folder: Path) -> tuple[dict[Any, Any], Any]:
    """Write the chunks that an earlier run has not, and give arrays that read them."""
    sizes = next(iter(arrays.values())).chunks[0]
    stems = [folder / str(place) for place in range(len(sizes))]
    missing = [place for place, stem in enumerate(stems) if not stem.with_suffix(".npz").exists()]
    needed = sum(array.nbytes for array in arrays.values()) * len(missing) / len(stems)
    if 1.02 * needed > (free := shutil.disk_usage(folder.parent).free):
        raise DataError(
            f"{folder.parent}: scratch needs {needed / 1e9:.2g} GB, but {free / 1e9:.2g} GB is free. "
            "Make room, or pass --scratch."
        )
    boxes = [
        from_pieces(list(map(boxed, stems))),
        from_pieces([boxed(None)] * len(stems)) if measures is None else measures,
    ]
    written = chunkwise(_write, list(arrays.values()), f"write-{token_hex(16)}", *boxes)
    moments: Any = compute(summed(written.blocks[missing]))[0].item() if missing else 0
    for place in sorted(set(range(len(stems))) - set(missing)) if measures is not None else ():
        with np.load(stems[place].with_suffix(".npz")) as saved:
            earlier = Moments(**{key: saved[key][()] for key in saved})
        moments = earlier + moments if moments else earlier
    readers = {
        key: from_parts([partial(_read, stem, number) for stem in stems], sizes, array, Cost.LOW.label("scratch"))
        for number, (key, array) in enumerate(arrays.items())
    }
    return readers, moments


def _write(path: Array, measure: Array, *arrays: Array) -> Array:
    stem, moments = path.item(), measure.item()
    temporary = stem.with_suffix(f".{token_hex(4)}")
    # A product is not saved, since a resumed run might start from other vectors.
    sums = (
        {key: one for key, one in asdict(replace(moments, product=None)).items() if one is not None} if moments else {}
    )
    with writing_to(stem.parent):
        stem.parent.mkdir(exist_ok=True)
        for number, array in enumerate(arrays):
            with temporary.open("wb") as file:
                np.save(file, array.astype(str) if array.dtype == object else array)
            temporary.replace(stem.with_suffix(f".{number}.npy"))
        with temporary.open("wb") as file:
            np.savez(file, **sums)
        temporary.replace(stem.with_suffix(".npz"))  # last, so that it marks the chunk as whole
    return boxed(moments or 0)


def _read(stem: Path, number: int) -> Array:
    array = np.asarray(np.load(stem.with_suffix(f".{number}.npy"), mmap_mode="r"))
    return array.astype(object) if array.dtype.kind == "U" else array


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise DataError(f"{folder}: scratch cannot be written ({cause}). Make room, or pass --scratch.") from None
