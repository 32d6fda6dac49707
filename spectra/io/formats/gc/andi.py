"""AIA/ANDI netCDF (.cdf), in its chromatography and mass spectrometry flavours."""

import re
from functools import lru_cache
from math import nan

import numpy as np

from spectra.core.arrays import Array
from spectra.core.errors import DataError, counted
from spectra.io.damage import damaged
from spectra.io.formats.gc.netcdf import NetCDF, Variable, read_classic
from spectra.io.formats.gc.scans import Scans, with_scans
from spectra.io.record import Export, Format, Record, linear_axis, peak_list, trace
from spectra.io.text import decode

STAMP = re.compile(r"(\d{4})\D?(\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)")
FLAVOURS = (["ordinate_values"], ["total_intensity", "scan_acquisition_time"])  # the variables that tell them
VARIABLES = (
    *("ordinate_values", "actual_sampling_interval", "actual_delay_time", "raw_data_retention"),
    *("peak_retention_time", "peak_area", "peak_name"),
    *("total_intensity", "scan_acquisition_time", "intensity_values", "scan_index", "point_count"),
)
ATTRIBUTES = (
    *("injection_date_time_stamp", "experiment_date_time_stamp", "sample_name", "experiment_title"),
    *("detector_unit", "retention_unit", "uniform_sampling_flag", "units"),
    *("scale_factor", "add_offset", "_FillValue", "missing_value"),
)
NULL = -9999  # ANDI's mark for "unknown"
NEVER_WRITTEN = {"f": 9.9e36, "i": -(2**31) + 1}  # netCDF's own marks are this or further from zero


def read(export: Export) -> list[Record]:
    file = read_classic(export.data, ATTRIBUTES)
    records = records_in(file)
    return [with_scans(records[0], export.path), *records[1:]] if _has_spectra(file) else records


def scans(export: Export) -> Scans | None:
    file = read_classic(export.data, ATTRIBUTES)
    if not _has_spectra(file):
        return None
    masses, abundances = _values(file, "mass_values"), _values(file, "intensity_values")
    starts, ends = _scan_bounds(file, min(len(masses), len(abundances)))
    minutes = _values(file, "scan_acquisition_time")[: len(starts)] / 60
    return Scans(
        minutes[np.isfinite(minutes)], lambda at: (masses[starts[at] : ends[at]], abundances[starts[at] : ends[at]])
    )


def _has_spectra(file: NetCDF) -> bool:
    return all(name in file.variables for name in ("mass_values", "intensity_values", "scan_index", "point_count"))


def records_in(file: NetCDF) -> list[Record]:
    stamp = STAMP.match(_text(file, "injection_date_time_stamp") or _text(file, "experiment_date_time_stamp"))
    meta = {
        "sample_name": _text(file, "sample_name") or _text(file, "experiment_title"),
        "date": "{}-{}-{}T{}:{}:{}".format(*stamp.groups()) if stamp else "",
    }
    if "ordinate_values" in file.variables:
        return [_chromatogram(file, meta), *_peaks(file, meta)]
    if "total_intensity" not in file.variables:
        raise DataError("it is a netCDF file, but holds neither an ANDI chromatogram nor a total ion current")
    current, units = _values(file, "total_intensity"), _text(file.variables["total_intensity"], "units")
    if np.isnan(current).all() and "intensity_values" in file.variables:
        current = _sums_of_scans(file)
    return [_trace(_values(file, "scan_acquisition_time") / 60, current, units, "TIC", meta)]


def _chromatogram(file: NetCDF, meta: dict[str, str]) -> Record:
    values, units = _values(file, "ordinate_values"), _text(file, "detector_unit")
    uneven = _text(file.variables["ordinate_values"], "uniform_sampling_flag").upper() == "N"
    interval, per_minute = _scalar(file, "actual_sampling_interval"), _per_minute(file)
    if "raw_data_retention" in file.variables and (uneven or not interval > 0):
        return _trace(_values(file, "raw_data_retention") / per_minute, values, units, "", meta)
    if not interval > 0:
        raise DataError("it states no sampling interval (actual_sampling_interval), so its times are unknown")
    delay = _scalar(file, "actual_delay_time")
    axis = linear_axis("time", len(values), delay / per_minute, interval / per_minute)
    if np.isnan(values[-1]):
        return _trace(np.asarray(axis.values), values, units, "", meta)
    return trace(axis, values, units, **meta)


def _trace(minutes: Array, values: Array, units: str, signal: str, meta: dict[str, str]) -> Record:
    """A run that ended early leaves null marks at the end. Others stay as gaps."""
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        raise DataError("its signal holds nothing but null marks")
    unused = len(values) - 1 - known[-1]
    record = trace(minutes[: len(minutes) - unused], values[: len(values) - unused], units, signal, **meta)
    if unused:
        record.notes = [f"Left out {counted(unused, 'point')} marked as null at the end of a run."]
    return record


def _sums_of_scans(file: NetCDF) -> Array:
    running = np.r_[0, np.cumsum(_values(file, "intensity_values"))]
    starts, ends = _scan_bounds(file, len(running) - 1)
    return np.asarray(running[ends] - running[starts])


def _scan_bounds(file: NetCDF, size: int) -> tuple[Array, Array]:
    starts, counts = np.nan_to_num(_values(file, "scan_index")), np.nan_to_num(_values(file, "point_count"))
    if len(starts) != len(counts) or not ((starts >= 0) & (counts >= 0) & (starts + counts <= size)).all():
        raise damaged("its scans point beyond its intensities")
    return starts.astype(int), (starts + counts).astype(int)


def _peaks(file: NetCDF, meta: dict[str, str]) -> list[Record]:
    if "peak_retention_time" not in file.variables or "peak_area" not in file.variables:
        return []
    names = np.atleast_1d(file.variables["peak_name"].data) if "peak_name" in file.variables else ()
    compounds = [_string(name if isinstance(name, (bytes, str)) else name.tobytes()) for name in names]
    minutes = _values(file, "peak_retention_time") / _per_minute(file)
    return [peak_list(minutes, _values(file, "peak_area"), compounds, **meta)]


def _per_minute(file: NetCDF) -> int:
    unit = _text(file, "retention_unit").lower()
    if re.search(r"milli|\bms", unit):
        return 60_000
    return 1 if "min" in unit else 60


def _values(file: NetCDF, name: str) -> Array:
    """Unpacked, and with NaN for null marks."""
    if name not in file.variables or file.variables[name].data.dtype.kind not in "iuf":
        raise damaged(f"it has no numbers under {name}")
    variable = file.variables[name]
    values = variable.data.astype(float).ravel()
    null = np.abs(values) >= abs(NEVER_WRITTEN.get(variable.data.dtype.kind, np.inf))
    for mark in variable.attrs.keys() & {"_FillValue", "missing_value"}:
        null |= values == _number(variable, mark, nan)
    values[null] = nan
    low = values < NULL / 2
    if low.any() and (values[low] == NULL).all():  # else the signal itself goes that low
        values[low] = nan
    return values * _number(variable, "scale_factor", 1) + _number(variable, "add_offset", 0)


def _scalar(file: NetCDF, name: str) -> float:
    """A stored number, or 0 where it is absent or null."""
    values = _values(file, name) if name in file.variables else np.empty(0)
    return float(values[0]) if len(values) and not np.isnan(values[0]) else 0.0


def _number(variable: Variable, name: str, default: float) -> float:
    if name not in variable.attrs:
        return default
    value = np.ravel(variable.attrs[name])
    return float(value[0]) if value.size and value.dtype.kind in "iuf" else default


def _text(owner: NetCDF | Variable, name: str) -> str:
    value = owner.attrs.get(name)
    return _string(value) if isinstance(value, (bytes, str)) else ""


@lru_cache(1024)  # a batch repeats the names of its peaks
def _string(padded: bytes | str) -> str:
    text = decode(padded) if isinstance(padded, bytes) else padded
    return text.partition("\0")[0].strip()


FORMAT = Format("ANDI netCDF", lambda head: head.startswith((b"cdf\x01", b"cdf\x02")), read, (".cdf",))
