"""Blaming a file for its damaged bytes, and for nothing else."""

from collections.abc import Iterator
from contextlib import contextmanager

from spectra.core.errors import DataError, SpectraError


def damaged(cause: str) -> DataError:
    return DataError(f"{cause}, so it is cut short or damaged")


@contextmanager
def as_damage(part: str, *faults: type[Exception]) -> Iterator[None]:
    """For a library's call, with the `faults` by which it rejects bad bytes. Our own logic stays outside."""
    try:
        yield
    except SpectraError:
        raise
    except faults as error:
        detail = str(error)[:200].replace(". ", "; ")
        raise damaged(f"its {part} cannot be read ({detail})") from error


def unreadable(error: OSError) -> DataError:
    return DataError(f"it cannot be read ({error.strerror or error})")


def changed(path: str) -> DataError:
    return DataError(f"{path}: it changed while it was being read. Run again once it is complete.")
