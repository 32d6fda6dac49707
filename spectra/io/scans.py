"""Going back to a GC-MS file for its spectra."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spectra.core.errors import DataError
from spectra.io.discovery.detection import unwrap
from spectra.io.formats.gc import agilent, andi, jcamp, mzml
from spectra.io.formats.gc.scans import Scans
from spectra.io.options import Input
from spectra.io.record import Export

READERS = {agilent.read_ms: agilent.scans, andi.read: andi.scans, jcamp.read: jcamp.scans, mzml.read: mzml.scans}


def read_scans(path: str) -> Scans | None:
    """None if the file holds only the total ion current."""
    with naming_file(path):
        data, known = unwrap(Path(path).read_bytes(), path)
        scans = READERS[known.read](Export(data, path, Input())) if known.read in READERS else None
    return scans._replace(path=path) if scans and len(scans.minutes) > 1 else None


@contextmanager
def naming_file(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, DataError) as error:
        cause = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
        raise DataError(f"{path}: its mass spectra cannot be read ({cause}). Restore it, or export its TIC.") from None
