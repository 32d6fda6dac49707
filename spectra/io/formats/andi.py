"""AIA/ANDI netCDF (.cdf), in its chromatography and mass spectrometry flavours."""

import re
from io import BytesIO
from typing import Any

import numpy as np

from spectra.core.block import Array
from spectra.core.errors import DataError
from spectra.io.record import Export, Format, Record, linear_axis, peak_list, trace
from spectra.io.text import decode


def read(export: Export) -> list[Record]:
    from scipy.io import netcdf_file

    with netcdf_file(BytesIO(export.data), mmap=False) as file:
        stamp = _text(file, "injection_date_time_stamp") or _text(file, "experiment_date_time_stamp")
        parts = re.match(r"(\d{4})\D?(\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)", stamp)
        meta = {
            "sample_name": _text(file, "sample_name") or _text(file, "experiment_title"),
            "date": "{}-{}-{}T{}:{}:{}".format(*parts.groups()) if parts else "",
        }
        if "ordinate_values" in file.variables:
            return _chromatogram(file, meta)
        if "total_intensity" not in file.variables:
            raise DataError("it is a netCDF file, but holds neither an ANDI chromatogram nor a total ion current")
        units = _text(file.variables["total_intensity"], "units")
        return [
            trace(
                _values(file, "scan_acquisition_time") / 60,
                _values(file, "total_intensity"),
                units,
                "TIC",
                **meta,
            )
        ]


def _chromatogram(file: Any, meta: dict[str, str]) -> list[Record]:
    values, units = _values(file, "ordinate_values"), _text(file, "detector_unit")
    per_minute = 1 if "min" in _text(file, "retention_unit").lower() else 60
    uneven = _text(file.variables["ordinate_values"], "uniform_sampling_flag").upper() == "N"
    interval = _scalar(file, "actual_sampling_interval")
    if "raw_data_retention" in file.variables and (uneven or not interval > 0):
        records = [trace(_values(file, "raw_data_retention") / per_minute, values, units, **meta)]
    elif interval > 0:
        start = _scalar(file, "actual_delay_time")
        records = [
            trace(
                linear_axis("time", len(values), start / per_minute, interval / per_minute),
                values,
                units,
                **meta,
            )
        ]
    else:
        raise DataError("it states no sampling interval (actual_sampling_interval), so its times are unknown")
    if "peak_retention_time" in file.variables and "peak_area" in file.variables:
        names = file.variables["peak_name"].data if "peak_name" in file.variables else []
        compounds = [decode(name.tobytes().partition(b"\0")[0]) for name in names]
        minutes = _values(file, "peak_retention_time") / per_minute
        records.append(peak_list(minutes, _values(file, "peak_area"), compounds, **meta))
    return records


def _values(file: Any, name: str) -> Array:
    variable = file.variables[name]
    return np.asarray(variable.data, float) * float(np.ravel(getattr(variable, "scale_factor", 1))[0])


def _scalar(file: Any, name: str) -> float:
    """A stored number, or 0 where it is absent or holds one of the format's marks for "unknown"."""
    value = float(np.ravel(_values(file, name))[0]) if name in file.variables else 0.0
    return value if -9999 < value < 1e30 else 0.0


def _text(owner: Any, name: str) -> str:
    value = getattr(owner, name, b"")
    return decode(value.partition(b"\0")[0]).strip() if isinstance(value, bytes) else ""


FORMAT = Format("ANDI netCDF", lambda head: head.startswith((b"cdf\x01", b"cdf\x02")), read, (".cdf",))
