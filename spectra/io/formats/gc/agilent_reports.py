"""ChemStation peak reports: Report.TXT, Result.xml, REPORT01.CSV and RESULTS.CSV."""

import re
from itertools import pairwise
from pathlib import Path

from spectra.core.errors import DataError
from spectra.io.damage import damaged, unreadable
from spectra.io.formats.parsing import column_of, place_of, xml_root
from spectra.io.record import Export, Format, NotData, Record, peak_list
from spectra.io.tables.dialect import split_rows
from spectra.io.text import cell_numbers, decode, timestamp

RULED_TABLE = re.compile(
    r"^Signal \d+: *([^\n]*)\n\s*?^([^\n]*RetTime[^\n]*)\n([^\n]*)\n(-+\|[-|]+) *\n(.*?)^Totals", re.M | re.S
)


def read_text(export: Export) -> list[Record]:
    text = "\n".join(decode(export.data).splitlines())
    if "End of Report" not in text:
        raise DataError("it has no 'End of Report' line, so it is cut short")
    name = re.search(r"^Sample Name: *(.*)", text, re.M)
    date = re.search(r"^Injection Date *: *(.*?)(?: {3}|$)", text, re.M)
    meta = {"sample_name": name[1].strip() if name else "", "date": timestamp(date[1]) if date else ""}
    records: dict[str, Record] = {}
    for signal, upper, lower, ruler, body in RULED_TABLE.findall(text):
        cuts = [0, *(bar.end() for bar in re.finditer(r"\|", ruler)), None]
        columns = [slice(*cut) for cut in pairwise(cuts)]
        heading = [f"{upper[cut].strip()} {lower[cut].strip()}" for cut in columns]
        rows = [[line[cut].strip() for cut in columns] for line in body.splitlines() if re.match(r"\s*\d", line)]
        units = re.search(r"\[([^\]]*\*s)\]", lower)
        record = _table(heading, rows, units[1] if units else "", signal, meta)
        records.setdefault(record.signal, record)
    return list(records.values())


def read_xml(export: Export) -> list[Record]:
    root = xml_root(export.data)
    meta = {
        "sample_name": root.findtext(".//SampleName") or "",
        "date": timestamp(root.findtext(".//InjectionDateTime") or ""),
    }
    records = []
    for signal in root.iterfind("Chromatograms/Signal"):
        detector = signal.findtext("Description") or ""
        names = {
            peak.findtext("MeasRetTime"): peak.findtext("Name") or ""
            for peak in root.iterfind("Results/ResultsGroup/Peak")
            if _detector(peak.findtext("SignalDesc") or "") == _detector(detector)
        }
        rows = [
            [peak.findtext("RetTime") or "", peak.findtext("Area") or "", names.get(peak.findtext("RetTime"), "")]
            for peak in signal.iterfind("IntegrationResults")
        ]
        records.append(_table(["RetTime", "Area", "Name"], rows, f"{signal.findtext('YUnits')}*s", detector, meta))
    return records


def read_csv(export: Export) -> list[Record]:
    """The columns and the signal are named in Report00.CSV beside it."""
    path = Path(export.path)
    position = int(path.stem[-2:])
    if position == 0:
        raise NotData("it describes the peak reports beside it. Give REPORT01.CSV or the folder")
    try:
        index = next(file for file in path.parent.iterdir() if file.name.lower() == "report00.csv")
        fields = {row[0]: row[1] for row in split_rows(index.read_bytes(), ",") if len(row) > 1}
    except OSError as error:
        raise DataError(f"Report00.CSV beside it: {unreadable(error)}") from None
    except StopIteration:
        raise DataError("its columns are named in Report00.CSV, which is missing. Copy that file beside it") from None
    if f"Signal {position}" not in fields:
        raise DataError(f"Report00.CSV beside it names no signal {position}. Copy both from the same run")
    heading = [value for key, value in fields.items() if re.fullmatch(r"Column \d+", key)]
    meta = {"sample_name": fields.get("Sample Name", ""), "date": timestamp(fields.get("Injection Date", ""))}
    record = _table(heading, split_rows(export.data, ","), "", fields[f"Signal {position}"], meta)
    record.linked = [str(index)]
    return [record]


def read_msd(export: Export) -> list[Record]:
    records = []
    for section in re.split(r"(?m)^\[INT ", "\n".join(decode(export.data).splitlines()))[1:]:
        rows = split_rows(section.encode(), ",")
        heading = next((row for row in rows if row[0] == "Header="), None)
        if heading is None:
            raise damaged("a peak table lacks its 'Header=' line")
        source = re.search(r"(\w+)\.ch\]", section, re.I)
        peaks = [row for row in rows if re.fullmatch(r"\d+=", row[0])]
        records.append(_table(heading, peaks, "", source[1] if source else "TIC", {}))
    return records


def _table(heading: list[str], rows: list[list[str]], units: str, signal: str, meta: dict[str, str]) -> Record:
    """Report styles differ, so columns are found by their headings."""

    def cells(pattern: str) -> list[str] | None:
        place = place_of(heading, pattern)
        return None if place is None else column_of(rows, place)

    times, areas = cells(r"(RetTime|Retention Time|R\.T\.).*"), cells(r"Area[^%]*")
    if times is None or areas is None:
        raise DataError("its report style has no retention time or no area. Print an Area Percent report")
    minutes, values = cell_numbers(*([cell.strip(" -") or "0" for cell in column] for column in (times, areas)))
    return peak_list(minutes, values, cells(".*Name.*"), units, _detector(signal), **meta)


def _detector(description: str) -> str:
    return description.partition(",")[0].replace(" ", "").upper()


REPORT_CSV = Format("Agilent report CSV", lambda head: False, read_csv)  # has no heading, so it is known by name
FORMATS = [
    Format("Agilent Report.TXT", re.compile(rb"\s*data file .{0,400}?sample name:", re.S).match, read_text),
    Format("Agilent Result.xml", lambda head: b"<chemstationresult" in head, read_xml),
    Format("Agilent RESULTS.CSV", lambda head: head.startswith(b"[contents]"), read_msd),
]
