"""The Dask array that `read` gives, which loads in half the memory."""

from typing import Any

import dask.array as da
import numpy as np

from spectra.core.arrays import Array
from spectra.core.engine import in_memory


class FilledInPlace(da.Array):
    """Dask would hold every chunk, and then join them on one thread."""

    __slots__ = ()

    def __array__(self, dtype: Any = None, copy: bool | None = None, **kwargs: Any) -> Array:
        return np.asarray(in_memory({"values": self})["values"], dtype)


def filled_in_place(array: da.Array) -> da.Array:
    return FilledInPlace(array.dask, array.name, array.chunks, array.dtype)
