"""AIA/ANDI netCDF (.cdf), in its chromatography and mass spectrometry flavours."""

import re

from spectra.core.arrays import Array
from spectra.core.errors import DataError
from spectra.io.formats.gc.netcdf import NetCDF, Variable
from spectra.io.record import Export, Format, Record, linear_axis, peak_list, trace
from spectra.io.text import decode

STAMP = re.compile(r"(\d{4})\D?(\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)")


def read(export: Export) -> list[Record]:
    file = NetCDF(export.data)
    stamp = STAMP.match(_text(file, b"injection_date_time_stamp") or _text(file, b"experiment_date_time_stamp"))
    meta = {
        "sample_name": _text(file, b"sample_name") or _text(file, b"experiment_title"),
        "date": "{}-{}-{}T{}:{}:{}".format(*stamp.groups()) if stamp else "",
    }
    if b"ordinate_values" in file.variables:
        return _chromatogram(file, meta)
    if b"total_intensity" not in file.variables:
        raise DataError("it is a netCDF file, but holds neither an ANDI chromatogram nor a total ion current")
    minutes, units = _values(file, b"scan_acquisition_time") / 60, _text(file.variables[b"total_intensity"], b"units")
    return [trace(minutes, _values(file, b"total_intensity"), units, "TIC", **meta)]


def _chromatogram(file: NetCDF, meta: dict[str, str]) -> list[Record]:
    values, units = _values(file, b"ordinate_values"), _text(file, b"detector_unit")
    per_minute = 1 if "min" in _text(file, b"retention_unit").lower() else 60
    uneven = _text(file.variables[b"ordinate_values"], b"uniform_sampling_flag").upper() == "N"
    interval = _scalar(file, b"actual_sampling_interval")
    if b"raw_data_retention" in file.variables and (uneven or not interval > 0):
        records = [trace(_values(file, b"raw_data_retention") / per_minute, values, units, **meta)]
    elif interval > 0:
        axis = linear_axis("time", len(values), _scalar(file, b"actual_delay_time") / per_minute, interval / per_minute)
        records = [trace(axis, values, units, **meta)]
    else:
        raise DataError("it states no sampling interval (actual_sampling_interval), so its times are unknown")
    if b"peak_retention_time" in file.variables and b"peak_area" in file.variables:
        names = file.variables[b"peak_name"].data if b"peak_name" in file.variables else ()
        compounds = [_string(name.tobytes()) for name in names]
        minutes = _values(file, b"peak_retention_time") / per_minute
        records.append(peak_list(minutes, _values(file, b"peak_area"), compounds, **meta))
    return records


def _values(file: NetCDF, name: bytes) -> Array:
    data, attrs = file.variables[name]
    return data.astype(float) * float(attrs[b"scale_factor"][0]) if b"scale_factor" in attrs else data.astype(float)


def _scalar(file: NetCDF, name: bytes) -> float:
    """A stored number, or 0 where it is absent or holds one of the format's marks for "unknown"."""
    value = _values(file, name).item(0) if name in file.variables else 0.0
    return value if -9999 < value < 1e30 else 0.0


def _text(owner: NetCDF | Variable, name: bytes) -> str:
    value = owner.attrs.get(name)
    return _string(value) if isinstance(value, bytes) else ""


def _string(padded: bytes) -> str:
    return decode(padded.partition(b"\0")[0]).strip()


FORMAT = Format("ANDI netCDF", lambda head: head.startswith((b"cdf\x01", b"cdf\x02")), read, (".cdf",))
