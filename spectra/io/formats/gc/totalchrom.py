"""PerkinElmer TotalChrom peak reports (.TX0)."""

import re
from itertools import pairwise, zip_longest

from spectra.core.errors import DataError
from spectra.io.damage import damaged
from spectra.io.formats.parsing import column_of, place_of
from spectra.io.record import Export, Format, Record, peak_list
from spectra.io.tables.dialect import split_rows
from spectra.io.text import cell_numbers, decode, timestamp

OPENING = re.compile(rb'====[\s",;]+software version:[" ]*([,;\t])', re.I)
CLIPPED = "Signal level out-of-range"


def read(export: Export) -> list[Record]:
    opening = OPENING.search(export.data)
    rows = split_rows(export.data, decode(opening[1]) if opening else ",")
    rulers = [place for place, row in enumerate(rows) if re.fullmatch(r"-{4,}", "".join(row))]
    if not rulers or rulers[0] < 2:
        raise damaged("it holds no peak table")
    top = rulers[0]
    heading = [" ".join(cells).strip() for cells in zip_longest(rows[top - 2], rows[top - 1], fillvalue="")]
    time, area = place_of(heading, r"(ret\w*\.? ?)?time \[min\]"), place_of(heading, r"area \[[^%]*\]")
    if time is None or area is None:
        raise DataError("its report has no Time [min] or no Area column. Export it with the default report format")
    if len(rulers) < 2:
        raise damaged("its peak table has no closing line")
    peaks = rows[top + 1 : rulers[1]]
    if any(any(row[len(heading) :]) for row in peaks):  # unquoted decimal commas would shift the columns
        raise damaged("a row of its peak table has more cells than its heading")
    fields = {key.lower(): value for row in rows[:top] for key, value in pairwise(row)}
    compound = place_of(heading, r"component( name)?")
    minutes, areas = cell_numbers(column_of(peaks, time), column_of(peaks, area))
    record = peak_list(
        minutes,
        areas,
        names=None if compound is None else column_of(peaks, compound),
        units=re.sub(r"[·*.]s(ec)?$", "*s", heading[area][6:-1]).replace("µ", "u"),
        sample_name=fields.get("sample name:", ""),
        date=timestamp(fields.get("data acquisition time:", "")),
    )
    if channel := fields.get("channel:"):
        record.setup = (f"channel {channel}",)
    if any(CLIPPED in row[0] for row in rows[rulers[1] :]):
        record.notes = ["TotalChrom reports a signal out of range, so the area of a tall peak may be too small."]
    return [record]


FORMAT = Format("TotalChrom report", OPENING.search, read, (".tx0",))
