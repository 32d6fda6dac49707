"""A table of labels, read with every cell as typed."""

from pathlib import Path

from spectra.core.errors import DataError
from spectra.io.archives import SIGNATURES, unpack
from spectra.io.options import Input
from spectra.io.tables.excel import read_workbook
from spectra.io.tables.grid import Grid
from spectra.io.text import as_utf8


def read_sheet(path: str, options: Input) -> Grid:
    options = options.model_copy(update={"header": None, "separator": None})  # those describe the exports
    try:
        data = Path(path).read_bytes()
        data = unpack(data) if data.startswith(SIGNATURES) else data
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return read_workbook(data, options, as_typed=True)
        return Grid.of_text(as_utf8(data), options, as_typed=True)
    except OSError as error:
        raise DataError(
            f"{path}: the sample sheet cannot be read ({error.strerror or error}). Check the path."
        ) from None
    except DataError as error:
        raise DataError(f"{path}: the sample sheet cannot be read: {error}.") from None
