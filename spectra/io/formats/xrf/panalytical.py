"""PANalytical Epsilon spectra (.mps, .mp2)."""

import re

from spectra.io.record import Export, Format, Record, require_count, spectrum
from spectra.io.text import Header, decimal_mark, number_rows, split_at, timestamp


def read(export: Export) -> list[Record]:
    _, body = split_at(rb"NrOfChannels", export.data, "NrOfChannels line")
    header = Header.parse(export.data[: -len(body) or None], b":")
    body = re.sub(rb"\A\s*[A-Za-z][^\r\n]*", b"", body)  # the heading of an .mp2
    rows = number_rows(body, decimal_mark(body))
    require_count(len(rows), header.number(b"nrofchannels"))
    record = spectrum(
        rows[:, min(1, rows.shape[1] - 1)],
        header.number(b"zerofit"),
        header.number(b"gainfit"),
        beam=header.text(b"conditionset").strip("<>"),
        live_time=header.number(b"livetime"),
        real_time=header.number(b"truetime"),
        voltage=header.number(b"kv"),
        current=header.number(b"ua"),
        sample_name=header.text(b"sampleident"),
        date=timestamp(header.text(b"timemeasured"), day_first=True),
    )
    return [record]


FORMAT = Format("PANalytical Epsilon", re.compile(rb"\s*sampleident\s*:").match, read, (".mps", ".mp2"))
