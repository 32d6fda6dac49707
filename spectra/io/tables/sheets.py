"""A table of labels, read with every cell as typed."""

from pathlib import Path

from spectra.core.errors import DataError
from spectra.io.archives import OLE, ZIP, unpack
from spectra.io.options import Input
from spectra.io.tables.excel import read_sheets
from spectra.io.tables.grid import Grid
from spectra.io.text import as_utf8


def read_sheet(path: str, options: Input) -> Grid:
    options = options.model_copy(update={"header": None, "separator": None})  # those describe the exports
    try:
        data = unpack(Path(path).read_bytes())
        if not data.startswith((ZIP, OLE)):
            return Grid.of_text(as_utf8(data), options, as_typed=True)
        visible = [sheet for sheet in read_sheets(data) if not sheet.hidden]
        rows = max(visible, key=lambda sheet: sheet.filled).rows if visible else []  # the others tend to hold notes
        return Grid.of_rows(rows, options, as_typed=True)
    except OSError as error:
        raise DataError(
            f"{path}: the sample sheet cannot be read ({error.strerror or error}). Check the path."
        ) from None
    except DataError as error:
        raise DataError(f"{path}: the sample sheet cannot be read: {error}.") from None
