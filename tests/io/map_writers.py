"""Simulated maps in the vendors' formats, written from the formats' descriptions."""

import zlib
from struct import pack, pack_into

import h5py
import numpy as np


def lispix(path, cube, order="vector", kind="<u2", offset=0, **keys):
    kind = np.dtype(kind)
    header = {
        **dict(zip(["height", "width", "depth"], cube.shape, strict=True)),
        "offset": offset,
        "data-type": {"u": "unsigned", "i": "signed", "f": "float"}[kind.kind],
        "data-length": kind.itemsize,
        "byte-order": "big-endian" if kind.byteorder == ">" else "little-endian",
        "record-by": order,
    } | {key.replace("_", "-"): value for key, value in keys.items()}
    path.write_text("key\tvalue\n" + "".join(f"{key}\t{value}\n" for key, value in header.items()), encoding="ascii")
    stored = cube if order == "vector" else cube.transpose(2, 0, 1)
    path.with_suffix(".raw").write_bytes(bytes(offset) + stored.astype(kind).tobytes())
    return path


def aps(path, cubes, live):
    with h5py.File(path, "w") as file:
        for letter, cube in zip("abcd", cubes, strict=False):
            file[f"MAPS_RAW/data_{letter}"] = cube.transpose(2, 0, 1).astype(np.int16)
        for name in ("livetime", "realtime", "inputcounts", "ouputcounts"):
            file[f"MAPS_RAW/{name}"] = live.astype(np.float32)
    return path


def _runs(counts):
    data = b""
    for start in range(0, len(np.trim_zeros(counts, "b")), 25):
        run = counts[start : start + 25].astype(np.int64)
        base, steps = int(run.min()), run - run.min()
        width = next(w for w in (0, 1, 2, 4, 8) if steps.max() < 16**w and base < 256**w)
        if width == 1:
            halves = np.append(steps, [0] * (len(steps) % 2)).astype(np.uint8)
            packed = (halves[::2] | halves[1::2] << 4).tobytes()
        else:
            packed = steps.astype(f"<u{width // 2}").tobytes() if width else b""
        data += bytes([width, len(run)]) + base.to_bytes(width, "little") + packed
    return data


def bcf_pixel(counts, packing):
    """Less its column. Packing 3 keeps a photon of every 50th channel out of its runs."""
    listed = counts if packing < 2 else (counts > 0) * (np.arange(len(counts)) % 50 == 0) * (packing == 3)
    photons = np.repeat(np.arange(len(counts)), listed)
    data, after = photons.astype("<u2").tobytes(), b""
    if packing == 1:
        bits = (photons[:, None] >> np.arange(11, -1, -1) & 1).ravel()
        data = np.packbits(np.append(bits, np.zeros(-len(bits) % 16, int))).view(">u2").astype("<u2").tobytes()
    elif packing > 1:
        data, after = _runs(counts - listed) + pack("<I", len(data)), data
    return pack("<HH4xHHHI", len(counts), len(counts), packing, 0, len(photons), len(data)) + data + after


def bcf_rows(rows, width):
    """Each row maps columns to pixels."""
    packed = (pack("<i", len(row)) + b"".join(pack("<I", x) + pixel for x, pixel in row.items()) for row in rows)
    return pack("<ii408x", len(rows), width) + b"".join(packed)


def bcf_compressed(data, piece):
    pieces = [zlib.compress(data[at : at + piece]) for at in range(0, len(data), piece)]
    return pack("<4sI4xI112x", b"AACS", piece, len(pieces)) + b"".join(pack("<I12x", len(one)) + one for one in pieces)


def bcf_blocks(data, first, size):
    """From the block `first` on: a member, with its opening last, and then its index. And where the index starts."""
    payload = size - 32
    parts = [data[at : at + payload] for at in range(0, len(data), payload)]
    index, start = np.roll(first + np.arange(len(parts), dtype="<u4"), 1).tobytes(), first + len(parts)
    parts = parts[1:] + parts[:1] + [index[at : at + payload] for at in range(0, len(index), payload)]
    return b"".join(pack(f"<I28x{payload}s", first + place + 1, part) for place, part in enumerate(parts)), start


def bcf(path, cube, packings=(0, 1, 2, 3), piece=0, size=1080, stream=None):
    """`stream` replaces the pixels' bytes. Empty pixels are left out, and the directory takes two blocks."""
    height, width, channels = cube.shape
    header = f"""<?xml version="1.0" encoding="WINDOWS-1252"?><TRTSpectrum><ClassInstance Type="TRTSpectrumDatabase">
    <ChCount>9</ChCount><ClassInstance Type="TRTSEMData"><DX>2,5</DX><DY>4,0</DY></ClassInstance>
    <SpectrumData0><ClassInstance Type="TRTSpectrum"><ClassInstance Type="TRTSpectrumHeader">
    <ChannelCount>{channels}</ChannelCount><CalibAbs>-4.8E-1</CalibAbs><CalibLin>2E-2</CalibLin></ClassInstance>
    <Channels>{",".join(map(str, cube.sum(axis=(0, 1))))}</Channels></ClassInstance></SpectrumData0>
    </ClassInstance></TRTSpectrum>""".encode()
    rows = [
        {x: bcf_pixel(cube[y, x], packings[(x + y) % len(packings)]) for x in range(width) if cube[y, x].any()}
        for y in range(height)
    ]
    body, entries = b"", [pack("<iQ28xi176xB3x256s32x", -1, 0, -1, 1, b"EDSDatabase")]
    for name, data in {b"HeaderData": header, b"SpectrumData0": stream or bcf_rows(rows, width)}.items():
        data = bcf_compressed(data, piece) if piece else data
        blocks, start = bcf_blocks(data, 3 + len(body) // size, size)
        body += blocks
        entries.append(pack("<iQ28xi180x256s32x", start, len(data), 0, name))
    head = bytearray(b"AAMVHFSS".ljust(280 + size, b"\0"))
    pack_into("<I20xII", head, 296, size, 1, len(entries))
    directory = pack(f"<I28x{size - 32}s32x{size - 32}s", 2, b"".join(entries[:2]), entries[2])
    path.write_bytes(head + directory + body)
    return path
