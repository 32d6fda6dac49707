"""QXAS, ORTEC and Avaatech spectra (.spe)."""

import re
from math import isfinite, nan
from typing import Any

from spectra.core.errors import DataError
from spectra.io.record import Export, Format, Record, require_count, require_size, spectrum
from spectra.io.text import Header, decimal_mark, number, numbers, timestamp, units_per_kev


def read(export: Export) -> list[Record]:
    parts = re.split(rb"\$(\w+):", export.data)
    header = Header.of((key, value.strip()) for key, value in zip(parts[1::2], parts[2::2], strict=True))
    body = header.raw(b"data")
    if not body:
        raise DataError("it has no $DATA: section, so it is cut short")
    values = numbers(body, decimal_mark(body))
    require_size(len(values) - 2)
    first, last, counts = values[0], values[1], values[2:]
    require_count(len(counts), float(last) - float(first) + 1)
    offset, gain, quadratic = _calibration(header)
    live_time, real_time = [*map(number, header.raw(b"meastim").split()), nan, nan][:2]
    position: dict[str, Any] = {"depth": header.number(b"depth"), "position": header.number(b"xposition")}
    record = spectrum(
        counts,
        offset + gain * float(first) + quadratic * float(first) ** 2,
        gain + 2 * quadratic * float(first),
        quadratic,
        live_time=live_time,
        real_time=real_time,
        voltage=header.number(b"accvolt"),
        current=header.number(b"tubecur"),
        sample_name=header.text(b"specid", b"sectionid"),
        date=timestamp(header.text(b"datemea"), day_first=False),
        **{name: value for name, value in position.items() if isfinite(value)},
    )
    return [record]


def _calibration(header: Header) -> list[float]:
    """Offset, gain and quadratic term. $MCA_CAL has more digits than $ENER_FIT, and opens with their count."""
    for words in (header.raw(b"mcacal").split()[1:], header.raw(b"enerfit").split()):
        per_kev = units_per_kev(b"".join(words[-1:])) or 1
        terms = [*(number(word) / per_kev for word in words if not word.isalpha()), 0.0, 0.0, 0.0][:3]
        if terms[1] > 0:
            return terms
    return [0.0, 0.0, 0.0]


FORMAT = Format("QXAS/ORTEC SPE", re.compile(rb"\s*\$\w+:").match, read, (".spe",))
