"""Small simulated files in every format, written from the formats' descriptions."""

import zlib
from base64 import b64encode
from io import BytesIO
from itertools import groupby, pairwise
from struct import pack, pack_into
from zipfile import ZipFile

import numpy as np
from scipy.io import netcdf_file

COUNTS = np.random.default_rng(0).poisson(30 + 900 * np.exp(-(((np.arange(256) - 100) / 4) ** 2)))
GAIN, OFFSET, LIVE = 0.04, -0.125, 12.5
RAW = np.round(5000 + 4e5 * np.exp(-(((np.arange(300) - 120) / 3) ** 2)) + np.arange(300) % 7).astype(int)
MINUTES = np.arange(300) / 300  # 5 Hz


def lines(*parts, end="\r\n"):
    flat = (str(line) for part in parts for line in ([part] if isinstance(part, str) else part))
    return (end.join(flat) + end).encode("latin-1")


def amptek(counts=COUNTS, gain=GAIN, live=LIVE):
    calibration = ["<<CALIBRATION>>", "LABEL - Channel", f"50 {OFFSET + 50 * gain}", f"200 {OFFSET + 200 * gain}"]
    head = [
        "<<PMCA SPECTRUM>>",
        "GAIN - 0",
        f"LIVE_TIME - {live}",
        "REAL_TIME - 15",
        "START_TIME - 02/01/2024 09:30:00",
    ]
    return lines(head, calibration if gain else [], "<<ROI>>", "3 9", "<<DATA>>", counts, "<<END>>", "Temp: 25°C")


def emsa(live=LIVE, extra=()):
    head = ["#FORMAT : EMSA/MAS Spectral Data File", "#NPOINTS : 256.", "#XUNITS : eV", "#DATATYPE : Y"]
    keys = [f"#XPERCHAN : {1000 * GAIN}", f"#OFFSET : {1000 * OFFSET}", f"#LIVETIME  -s: {live}", "#REALTIME -s: 15"]
    return lines(
        head,
        keys,
        extra,
        "#SPECTRUM :",
        (", ".join(map(str, row)) + "," for row in COUNTS.reshape(-1, 4)),
        "#ENDOFDATA :",
    )


def qxas():
    data = (" ".join(f"{count}." for count in row) for row in COUNTS.reshape(-1, 8))
    return lines(
        "$SPEC_ID:", "", "$MEAS_TIM:", f"{LIVE} 15", "$MCA_CAL:", "3", f"{OFFSET} {GAIN} 0 keV", "$DATA:", "0 255", data
    )


def spx():
    header = f'<ClassInstance Type="TRTSpectrumHeader"><ChannelCount>256</ChannelCount><CalibAbs>{OFFSET}</CalibAbs><CalibLin>{GAIN}</CalibLin></ClassInstance>'  # noqa: E501
    hardware = f'<ClassInstance Type="TRTSpectrumHardwareHeader"><LifeTime>{1000 * LIVE}</LifeTime></ClassInstance>'
    background = "<ChildClassInstances><Channels>1,2,3</Channels></ChildClassInstances>"
    opening = '<?xml version="1.0"?><TRTSpectrum><ClassInstance Type="TRTSpectrum" Name="a &amp; b">'
    channels = f"<Channels>{','.join(map(str, COUNTS))}</Channels>"
    return lines(opening, hardware, background, header, channels, "</ClassInstance></TRTSpectrum>")


def rtx(folders=(("Red", "a"),)):
    def spectrum(name):
        own = spx().decode().partition("<TRTSpectrum>")[2].replace("</TRTSpectrum>", "")
        return own.replace("a &amp; b", name)

    def folder(name, inner):
        return f'<ClassInstance Type="TRTBase" Name="Points {name}"><ChildClassInstances>{inner}</ChildClassInstances></ClassInstance>'  # noqa: E501

    site = folder("Cañada", "".join(folder(name, spectrum(sample)) for name, sample in folders))
    return lines('<?xml version="1.0" encoding="WINDOWS-1252"?>', f"<TRTProject>{site}</TRTProject>")


def vanta(exposures=(("1", 40, COUNTS),), day="2021-03-04"):
    """Each exposure is a reading's label, a voltage and counts."""
    columns = [
        {
            "Date": day,
            "Time": f"09:{int(label.rstrip('C')):02d}:00",
            "Reading": label.rstrip("C"),
            "Reading Label": label,
            "Exposure Number": voltage // 20,
            "Energy Slope": GAIN,
            "Energy Offset": OFFSET,
            "Hardware LiveTime": LIVE + 1,
            "Live Time": LIVE,
            "Tube Voltage Set": voltage,
            "Filter Material": 13,
            "Filter Thickness": 2,
            "Total Counts": counts.sum(),
        }
        for label, voltage, counts in exposures
    ]
    rows = [[key, *(column[key] for column in columns)] for key in columns[0]]
    rows += zip(["Data", *[""] * 255], *(counts for _, _, counts in exposures), strict=True)
    return lines("sep=,", ("".join(f"{cell}," for cell in row) for row in rows))


def pdz24():
    head = bytearray(b"\x01\x01\x17\x00".ljust(358, b"\0"))
    for form, at, value in [("<H", 6, 256), ("<d", 50, 1000 * GAIN), ("<f", 162, 40), ("<f", 354, LIVE)]:
        pack_into(form, head, at, value)
    return bytes(head) + COUNTS.astype("<i4").tobytes()


def pdz25(beams=((40, COUNTS),), gain=GAIN, offset=OFFSET):
    records = [(25, "pdz25".encode("utf-16-le") + bytes(4)), (2, pack("<I", len(beams)))]
    for voltage, counts in beams:
        head = bytearray(116)
        for form, at, value in [
            ("<f", 36, LIVE),
            ("<f", 40, voltage),
            ("<f", 74, 1000 * gain),
            ("<f", 80, 1000 * offset),
            ("<h", 104, len(counts)),
        ]:
            pack_into(form, head, at, value)
        records.append((3, bytes(head) + counts.astype("<u4").tobytes()))
    return b"".join(pack("<HI", kind, len(body)) + body for kind, body in records)


def s1pxrf(counts=COUNTS, voltage=40):
    keys = [f"Live Time,{LIVE}", f"HV ADC,{voltage}", f"eV per channel,{1000 * GAIN}", "Number of Channels,256"]
    rows = (f'{channel},"{count}"' for channel, count in enumerate(counts))
    return lines("Bruker AXS Handheld Inc. S1PXRF Spectrum", keys, "Channel#,Intensity", rows, end="\r")


def bruker_complete():
    keys = [f"LiveTimeInSeconds,{LIVE}", f"eVPerChannel,{1000 * GAIN}", f"StartingKeV,{OFFSET}", "Spectrum:"]
    return lines("Bruker AXS Spectrum Complete CSV", keys, (f"{i},{count}" for i, count in enumerate(COUNTS, 1)))


def delta():
    keys = {"TestID": "t1", "Offset": OFFSET, "Slope": GAIN, "Livetime": LIVE, "NumData": 256, "TubeVoltageSet": 40}
    text = lines((f"{key:16}\t{value}" for key, value in keys.items()), (f"{'':16}\t{count}" for count in COUNTS))
    return text.decode().encode("utf-16")


def itrax():
    head = [
        "Date:\t22-Sep-20",
        "Position\t7.5\tmm",
        f"E0\t{OFFSET}\tkeV",
        f"E1\t{GAIN}\tkeV/channel",
        "number_mca_channels\t256.0\tno:",
    ]
    return lines(head, f"livetime\t{LIVE}\tseconds", "channel\tcontent", end="\r") + lines(
        f"{n}.000\t{c}.000" for n, c in enumerate(COUNTS, 1)
    )


def panalytical():
    return lines(
        "SampleIdent : x",
        f"LiveTime : {LIVE}",
        f"ZeroFit : {OFFSET}",
        f"GainFit : {GAIN}",
        "GainInit : 1",
        "NrOfChannels : 256",
        COUNTS,
    )


def gsecars(live=(LIVE,), columns=(COUNTS,)):
    keys = {"LIVE_TIME": live, "CAL_OFFSET": [OFFSET] * len(live), "CAL_SLOPE": [GAIN] * len(live)}
    head = [
        "VERSION: 3.1",
        f"ELEMENTS: {len(live)}",
        "CHANNELS: 256",
        *(f"{key}: {' '.join(map(str, values))}" for key, values in keys.items()),
    ]
    return lines(head, "DATA:", (" ".join(map(str, row)) for row in zip(*columns, strict=True)))


def energy_columns():
    return lines("Energy (keV),Counts", (f"{OFFSET + GAIN * n:.3f},{count}" for n, count in enumerate(COUNTS)))


def _second_differences(raw, absolute):
    words, value, step = b"", 0, 0
    for point in raw.tolist():
        if absolute or abs(point - value - step) > 30000:
            words, step = words + pack(">hiH", 0x7FFF, point >> 16, point & 0xFFFF), 0
        else:
            words, step = words + pack(">h", point - value - step), point - value
        value = point
    return words + bytes(2) * absolute


def _blocks(raw):
    codes = [
        pack(">h", b - a) if abs(b - a) < 30000 else pack(">hi", -0x8000, b)
        for a, b in zip([0, *raw.tolist()], raw.tolist(), strict=False)
    ]
    return b"".join(pack(">H", 0x1000 + 25) + b"".join(codes[n : n + 25]) for n in range(0, len(codes), 25)) + bytes(2)


def ch(version="179", raw=RAW, absolute=False):
    wide = len(version) == 3
    head = bytearray((chr(len(version)) + version).encode().ljust(0x1800 if wide else 0x400, b"\0"))
    pack_into(">2i" if version in ("8", "30", "130") else ">2f", head, 0x11A, 0, 200 * (len(raw) - 1))
    pack_into(">I", head, 0x116, 99 * absolute)
    pack_into(">2H", head, 0x101A if wide else 0x212, 1, 5)
    pack_into(">2d", head, 0x1274 if wide else 0x27C, 0, 0.5)
    for at, text in [(0x104C if wide else 0x244, "pA"), (0x35A if wide else 0x18, "Müller 7")]:
        code = bytes([len(text)]) + text.encode("utf-16-le" if wide else "latin-1")
        head[at : at + len(code)] = code
    body = (
        raw.astype("<f8").tobytes()
        if version == "179"
        else _second_differences(raw, absolute)
        if version in ("81", "181")
        else _blocks(raw)
    )
    return bytes(head) + body


def data_ms():
    head = bytearray(b"\x012".ljust(0x200, b"\0"))
    pack_into(">H", head, 0x10A, 0x101)
    pack_into(">I", head, 0x116, len(RAW))
    return bytes(head) + b"".join(pack(">HI18xI", 14, 200 * n, value) for n, value in enumerate(RAW))


def dx():
    file = BytesIO()
    with ZipFile(file, "w") as archive:
        signal = "<Signal><TraceId>a</TraceId><ChannelName>FID1A</ChannelName><Units>pA</Units></Signal>"
        archive.writestr("injection.acmd", f'<ACMD xmlns="urn:schemas-agilent-com:acmd20">{signal}</ACMD>')
        archive.writestr("a.CH", ch())
    return file.getvalue()


def andi(values=RAW, interval=0.2, unit="seconds", mass=False):
    buffer = BytesIO()
    file = netcdf_file(buffer, "w")
    file.retention_unit = unit
    file.createDimension("point", len(values))
    file.createVariable("total_intensity" if mass else "ordinate_values", "d", ("point",))[:] = values
    if mass:
        file.createVariable("scan_acquisition_time", "d", ("point",))[:] = 60 * MINUTES
    elif interval:
        file.createVariable("actual_sampling_interval", "d", ()).data[()] = interval
    file.flush()
    return buffer.getvalue()


def _rows(form):
    return (form.format(time, value) for time, value in zip(MINUTES, RAW, strict=True))


def chromtab():
    head = [
        '"Path","File","Date Acquired","Sample","Misc"',
        '"C:\\","a.D","04 Sep 2019  10:54","a"," "',
        '"Signal: a.D\\FID2B.ch"',
    ]
    return lines(head, _rows("{:.5f},{}"))


def shimadzu():
    head = [
        "[Header]",
        "Application Name\tLabSolutions",
        "",
        "[Chromatogram (Ch1)]",
        "# of Points\t300",
        "R.Time (min)\tIntensity",
    ]
    return lines(
        head, _rows("{:.5f}\t{}"), "", "[Status Trace (Column Oven Temperature)]", "R.Time (min)\tIntensity", "0\t40"
    )


def shimadzu_ms(name="a", area=2142910):
    peaks = [
        "[MC Peak Table]",
        "# of Peaks\t1",
        "Mass\tTIC",
        "Peak#\tRet.Time\tArea\tName",
        f"1\t0.4\t{area}\tC16, ester",
    ]
    heading = ["# of Points\t300", "Ret.Time\tAbsolute Intensity\tRelative Intensity"]
    traces = (
        ["", "[MS Chromatogram]", f"m/z\t1-1 {mass}", *heading, *_rows("{:.5f}\t{}\t1.00")] for mass in ("74.00", "TIC")
    )
    return lines("[Header]", f"Data File Name\tD:\\runs\\{name}.qgd", "", peaks, *traces)


def chromeleon():
    head = ["Injection Information:", "Data Points\t300", "Chromatogram Data:", "Time (min)\tStep (s)\tValue (pA)"]
    return lines(head, _rows("{:.6f}\tn.a.\t{:,.3f}"))


def chromeleon_6(channel="FID"):
    head = ["Filepath\tC:\\data\\1.acd", f"Channel\t{channel}", "", "Sample Information:", "Sample\tstd"]
    keys = [
        "Date\t02.03.2023",
        "Time\t03:23:54",
        "Data Points\t300",
        "",
        "Raw Data:",
        "Time(min)\tStep(sec)\tValue(pA)",
    ]
    return lines(head, keys, (row.replace(".", ",") for row in _rows("{:.6f}\t0.20\t{:.3f}")))


def peaksimple():
    head = ["<TYPE>=CHROM", "<DESCRIPTION>=FID", "<DATE>= 9- 2-2021", "<TIME>=13:19:30", "<RATE>=5Hz", "<SIZE>=300"]
    points = (f"{value},{value - 5000}" for value in RAW)
    return b"\xef\xbb\xbf" + lines(head) + lines(points, "IPOINT=2,0,0,0,0,0.000000,0.000000,0,0,0", end="\r\r\n")


def masshunter_traces(runs=("oil 1",), signal="+EI TIC Scan"):
    rows = [f"{point},{row}" for point, row in enumerate(_rows("{:.5f},{}"))]
    return b"".join(lines(f'#"{signal} {run}.D "', "#Point,X(Minutes),Y(Counts)", rows) for run in runs)


def masshunter_peaks(run="a"):
    head = [f"#Peaks: + TIC Scan - {run}.D ({run}.D)", "#", "Peak,Center X,Area,Height,Type,Saturated,Width,FWHM,SNR"]
    return lines(head, "1,4.138,171986.51,27167.36,,,0.331,0.06,,", "2,6.549,9863.89,2709.47,,,0.134,0.382,,")


def masshunter_unknowns():
    return lines(
        "Component RT,Base Peak MZ,Base Peak Area,Component Area,Compound Name,Match Factor,Sample Name,File Name",
        '4.119,43,136.5,155.25,"2,3-Butanedione",76.04,a,a1.D',
        '4.124,43,193.5,282.5,"2,3-Butanedione",67.81,b,b1.D',
        "6.139,93,832.5,2083.75,Pinene,84.53,a,a1.D",
    )


def totalchrom(channel="A"):
    rule = '"' + "=" * 40 + '"'
    head = [rule, '"Software Version:",6.3.2', '"Operator:","x","Sample Name:","a 1"', f'"Channel:","{channel}"', rule]
    table = [
        '"Peak","Time","Area","Area","Component"',
        '"#","[min]","[%]","[µV·s]","Name"',
        "------,------,------,------,------",
        '1,"1,704","75,00","3843,600","ethanol"',
        '-,"3,941","0,00","0,00","hexanol"',
        '2,"9,386","25,00","1281,20",""',
        '"","",------,------,""',
        '"","","100,00",5,12e+03,""',
    ]
    return lines(head, table, '"Missing Component Report"', "------,------", '"hexanol","3,941"')


def ezchrom(rate=5):
    head = [
        "Version:,3",
        "Maxchannels:,1",
        f"Sampling Rate:,{rate},Hz",
        "Total Data Points:,300,Pts.",
        "Y Axis Title:,pA",
    ]
    return lines(head, "Y Axis Multiplier:,0.5", RAW)


def jcamp():
    scans = (f"##RETENTION_TIME= {60 * time:.3f}\r\n##TIC= {value}" for time, value in zip(MINUTES, RAW, strict=True))
    return lines("##TITLE= a", f"##LAST= , , {MINUTES[-1]}", scans)


def packed_rows(values, width=20):
    """JCAMP-DX's DIFDUP form: each row opens with the value that closed the one before."""

    def spelt(number, letters):
        digits = str(abs(number))
        return letters[int(digits[0]) * (-1 if number < 0 else 1)] + digits[1:]

    for start in range(0, len(values) - 1, width):
        part = [int(value) for value in values[start : start + width + 1]]
        words = [f"{start}", spelt(part[0], "@ABCDEFGHIihgfedcba")]
        for step, run in groupby(after - before for before, after in pairwise(part)):
            count = len(list(run))
            words += [spelt(step, "%JKLMNOPQRrqponmlkj"), spelt(count, " STUVWXYZs") * (count > 1)]
        yield "".join(words)
    yield f"{len(values) - 1}{spelt(int(values[-1]), '@ABCDEFGHIihgfedcba')} $$ check"


def jcamp_trace(form="packed", title="a"):
    head = [f"##TITLE= {title}", "##XUNITS= SECONDS", "##XFACTOR= 0.2", "##YFACTOR= 0.5", "##NPOINTS= 300"]
    rows = {
        "packed": ["##XYDATA= (X++(Y..Y))", *packed_rows(RAW)],
        "plain": ["##XYDATA= (X++(Y..Y))", *(f"{i} {RAW[i]}+{RAW[i + 1]} {RAW[i + 2]:.7E}" for i in range(0, 300, 3))],
        "pairs": ["##XYPOINTS= (XY..XY)", *(f"{i}, {value};" for i, value in enumerate(RAW))],
    }
    return lines(head, "##FIRSTX= 0", "##LASTX= 59.8", rows[form], "##END=")


def mzml():
    def array(values, terms):
        packed = b64encode(zlib.compress(values.astype("<f8").tobytes())).decode()
        params = "".join(
            f'<cvParam accession="MS:{term}" unitAccession="UO:0000010"/>' for term in (terms, 1000523, 1000574)
        )
        return f"<binaryDataArray>{params}<binary>{packed}</binary></binaryDataArray>"

    tic = (
        '<chromatogram id="t"><cvParam '
        f'accession="MS:1000235"/>{array(RAW, 1000515)}{array(60 * MINUTES, 1000595)}</chromatogram>'
    )
    return lines(f'<?xml version="1.0"?><mzML><run><chromatogramList count="1">{tic}</chromatogramList></run></mzML>')


def time_columns():
    return lines("Time (min),Signal (pA)", _rows("{:.5f},{}"))


def report_text():
    head = [
        "Data File C:\\a.D",
        "Sample Name: a",
        "",
        "Signal 1: FID1 A, ",
        "",
        "Peak RetTime Type    Area    Name",
        "  #   [min]        [pA*s]",
    ]
    rows = [
        "----|-------|----|----------|--------",
        "   1   2.824 BB S  4.57137e4 ethanol",
        "   2   4.057 BB    955.59546 ?",
    ]
    return lines(head, rows, "Totals :", "*** End of Report ***").decode().encode("utf-16")


SPECTRA = {
    "a.mca": amptek,
    "a.msa": emsa,
    "a.spe": qxas,
    "a.spx": spx,
    "a.rtx": rtx,
    "vanta.csv": vanta,
    "24.pdz": pdz24,
    "25.pdz": pdz25,
    "s1pxrf.csv": s1pxrf,
    "complete.csv": bruker_complete,
    "delta.csv": delta,
    "itrax.spe": itrax,
    "a.mps": panalytical,
    "gsecars.mca": gsecars,
    "energy.csv": energy_columns,
}
# With the factor that scales RAW.
TRACES = {
    **{
        f"v{version}.ch": (lambda version=version: ch(version), 0.5)
        for version in ("8", "30", "81", "130", "179", "181")
    },
    "absolute181.ch": (lambda: ch("181", absolute=True), 0.5),
    "data.ms": (data_ms, 1),
    "a.dx": (dx, 0.5),
    "a.cdf": (andi, 1),
    "ms.cdf": (lambda: andi(mass=True), 1),
    "CHROMTAB.CSV": (chromtab, 1),
    "shimadzu.txt": (shimadzu, 1),
    "chromeleon.txt": (chromeleon, 1),
    "chromeleon6.txt": (chromeleon_6, 1),
    "peaksimple.ASC": (peaksimple, 1),
    "masshunter.csv": (masshunter_traces, 1),
    "a.asc": (ezchrom, 0.5),
    "a.jdx": (jcamp, 1),
    **{f"{form}.jdx": (lambda form=form: jcamp_trace(form), 0.5) for form in ("packed", "plain", "pairs")},
    "gcms.txt": (shimadzu_ms, 1),
    "a.mzML": (mzml, 1),
    "time.csv": (time_columns, 1),
}
TABLES = {
    "Report.TXT": report_text,
    "peaks.CSV": masshunter_peaks,
    "unknowns.csv": masshunter_unknowns,
    "a.TX0": totalchrom,
    "table.csv": lambda: lines("Sample;Fe;Fe Error;Rb", "a;1,5;0,1;<LOD", "b;2,5;0,2;12", "c;;;14"),
    "Results.csv": lambda: lines(
        "File #,DateTime,Fe,Fe Err", "1,x,1.5,0.1", "File #,DateTime,Cu,Cu Err", "2,x,< LOD,0.2"
    ),
    "panalytical.txt": lambda: lines(
        "\t\tFe\t\t\t", "Nr\tIdent\tIraw\tInet\tC\tUnit", "1\ta\t9\t8\t1.5\t%", "2\tb\t9\t8\t2.5\t%"
    ),
    "itrax.txt": lambda: lines(
        "title",
        "peakarea",
        "filename\tx\tvalidity\tE-gain\tFe\tCa\tK",
        "a\t1\t1\t0.01\t5\t6\t1",
        "b\t2\t0\t0.01\t0\t0\t0",
    ),
    "lists.txt": lambda: lines("a\tb", "time\tarea", "1.5\t10\t1.51\t12", "2.5\t20\tNA\tNA"),
}
EVERY = SPECTRA | {name: writer for name, (writer, _) in TRACES.items()} | TABLES
