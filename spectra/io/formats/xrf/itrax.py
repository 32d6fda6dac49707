"""Itrax core scanner spectra (.spe)."""

from spectra.io.record import Export, Format, Record, require_count, spectrum
from spectra.io.text import Header, decimal_mark, number_rows, split_at, timestamp


def read(export: Export) -> list[Record]:
    head, body = split_at(rb"channel\tcontent", export.data, "'channel content' line")
    header = Header.parse(head, b"\t")
    _, counts = number_rows(body, decimal_mark(body), widths=[2]).T
    require_count(len(counts), header.number(b"numbermcachannels"))
    gain = header.number(b"e1")
    record = spectrum(
        counts,
        header.number(b"e0"),
        0 if gain == 1 else gain,  # 1 is a placeholder
        live_time=header.number(b"livetime"),
        real_time=header.number(b"runtime"),
        voltage=header.number(b"tubevoltage"),
        current=header.number(b"tubecurrent") * 1000,
        position=header.number(b"position"),
        sample_name=header.text(b"samplename"),
        date=timestamp(f"{header.text(b'date')} {header.text(b'time')}"),
    )
    return [record]


FORMAT = Format("Itrax SPE", lambda head: head.lstrip().startswith(b"date:\t") and b"position\t" in head, read)
