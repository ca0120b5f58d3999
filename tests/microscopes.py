"""Write the least of each microscope's format that its reader needs."""

import struct

import numpy as np
import tifffile

_LIF_AXES = {"X": (1, 5e-7, "m"), "Y": (2, 2.5e-7, "m"), "Z": (3, 1e-6, "m"), "T": (4, 1, "s"), "λ": (5, 1e-8, "m")}


def write_lif(path, planes, axes, stamps_s=()):
    """`planes` are `(outer, 2 channels, rows, columns)`, and `axes` name the columns, the rows and the outer axis."""
    count, _, rows, columns = planes.shape
    channels = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="12" NameOfMeasuredQuantity="" Min="0" Max="4095" '
        f'Unit="" LUTName="{name}" IsLUTInverted="0" BytesInc="{offset}" BitInc="0"/>'
        for name, offset in (("Green", 0), ("Red", planes[0, 0].nbytes))
    )
    strides = 2, 2 * columns, planes[0].nbytes
    dimensions = "".join(
        f'<DimensionDescription DimID="{axis}" NumberOfElements="{size}" Origin="0" Length="{(size - 1) * step}" '
        f'Unit="{unit}" BitInc="0" BytesInc="{stride}"/>'
        for (axis, step, unit), size, stride in zip(
            map(_LIF_AXES.get, axes), (columns, rows, count), strides, strict=True
        )
    )
    stamps = " ".join(f"{13 * 10**16 + round(time_s * 1e7):x}" for time_s in stamps_s)
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="a"><Children><Element Name="venule"><Data><Image>'
        f"<ImageDescription><Channels>{channels}</Channels><Dimensions>{dimensions}</Dimensions></ImageDescription>"
        f'<TimeStampList>{stamps}</TimeStampList></Image></Data><Memory Size="{planes.nbytes}" MemoryBlockID="M"/>'
        "</Element></Children></Element></LMSDataContainerHeader>"
    )
    header = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le")
    path.write_bytes(
        header + struct.pack("<IIBQBI", 0x70, 16, 0x2A, planes.nbytes, 0x2A, 1) + b"M\0" + planes.tobytes()
    )
    return path


def write_pages(path, planes, descriptions, **options):
    with tifffile.TiffWriter(path) as file:
        for plane, description in zip(planes, descriptions, strict=True):
            file.write(plane, description=description, metadata=None, **options)
    return path


def write_lsm(path, planes, stamps_s):
    """`planes` are `(T, C, Y, X)`. Each time's page is followed by its thumbnail, and the stamps end the file."""
    info = np.zeros(1, tifffile.TIFF.CZ_LSMINFO)
    facts = dict(zip(("Time", "Channels", "Y", "X", "Z"), (*planes.shape, 1), strict=True))
    facts = {f"Dimension{name}": size for name, size in facts.items()}
    facts |= {"MagicNumber": 0x0400494C, "StructureSize": info.nbytes, "ScanType": 3, "TimeIntervall": 9}
    for name, value in (facts | {"VoxelSizeX": 5e-7, "VoxelSizeY": 2.5e-7}).items():
        info[name] = value
    layout = {"metadata": None, "photometric": "minisblack", "planarconfig": "separate"}
    for _ in range(2):  # the second time, the file's length is known
        with tifffile.TiffWriter(path) as file:
            for number, plane in enumerate(planes):
                file.write(plane, extratags=[(34412, "B", info.nbytes, info.tobytes())][number:], **layout)
                file.write(np.zeros((4, 4), np.uint8), subfiletype=1, metadata=None)
        info["OffsetTimeStamps"] = path.stat().st_size
    with path.open("ab") as file:
        file.write(struct.pack(f"<ii{len(stamps_s)}d", 8 + 8 * len(stamps_s), len(stamps_s), *stamps_s))
    return path


def write_stk(path, frames, days, times_ms, wavelengths=None):
    """One page, whose pixels the other planes' follow, and 0.5 by 0.25 um pixels."""
    count, height, width = frames.shape
    moments = [(0, 1, day, time_ms, day, time_ms) for day, time_ms in zip(days, times_ms, strict=True)]
    parts = [
        frames.tobytes(),
        struct.pack("<4I", 1, 2, 1, 4) + struct.pack("<I", 3) + b"um\0\0",
        np.array(moments, "<u4").tobytes(),
        np.array([(each, 1) for each in wavelengths or [488] * count], "<u4").tobytes(),
    ]
    pixels_at, scale_at, moments_at, colours_at, settings_at = np.cumsum([8, *map(len, parts)]).tolist()
    parts.append(struct.pack("<8I", 3, 1, 4, scale_at, 5, scale_at + 8, 6, scale_at + 16))
    tags = {256: width, 257: height, 258: 16, 259: 1, 262: 1, 273: pixels_at, 278: height, 279: frames[0].nbytes}
    entries = [(code, 4, 1, value) for code, value in tags.items()]
    entries += [(33628, 4, 4, settings_at), (33629, 5, count, moments_at), (33630, 5, count, colours_at)]
    body, directory = b"".join(parts), b"".join(struct.pack("<HHII", *entry) for entry in entries)
    ending = struct.pack("<H", len(entries)) + directory + bytes(4)
    path.write_bytes(b"II*\0" + struct.pack("<I", 8 + len(body)) + body + ending)
    return path


def write_oir(path, planes, stamps_s, inner_axis="z"):
    """`planes` are `(T, Z, C, Y, X)`."""

    def xml(text):
        return f'<?xml version="1.0"?>{text}'.encode()

    names = "".join(f'<channel id="{c}a" order="{c}"><name>CH{c + 1}</name></channel>' for c in range(planes.shape[2]))
    lengths = "<length><x>0.5</x><y>0.25</y></length>"
    blocks = [(0, xml(f'<lsmimage:a xmlns:lsmimage="a">{names}{lengths}</lsmimage:a>'))]
    size = f"<width>{planes.shape[4]}</width><height>{planes.shape[3]}</height><depth>2</depth>"
    for (t, z), stamp_s in zip(np.ndindex(planes.shape[:2]), stamps_s, strict=True):
        time = f"<axisValue><axisType>TIMELAPSE</axisType><position>{1000 * stamp_s}</position></axisValue>"
        blocks.append((1, xml(f"<a>{size}{time}</a>")))
        for c, plane in enumerate(planes[t, z]):
            name = f"{inner_axis}{z + 1:03}t{t + 1:03}_0_1_{c}a_0".encode()
            blocks += [(3, struct.pack("<III", 0, plane.nbytes, len(name)) + name), (4, plane.tobytes())]
    packed = [struct.pack("<II", len(body), kind) + body for kind, body in blocks]
    *offsets, end = np.cumsum([96, *map(len, packed)]).tolist()
    index = struct.pack(f"<I{len(offsets)}Q", 2**32 - 1, *offsets)
    header = b"OLYMPUSRAWFORMAT" + bytes(16) + struct.pack("<QQ", end + len(index), end)
    path.write_bytes(header.ljust(96, b"\0") + b"".join(packed) + index)
    return path


def write_oif(path, planes, times_s):
    """`planes` are `(T, C, Y, X)`."""
    sizes = dict.fromkeys("XYCZTALP", 0) | dict(zip("TCYX", planes.shape, strict=True))
    lines = ["[ProfileSaveInfo]", "Name=a", "Version=1", "[Axis Parameter Common]", 'AxisOrder="XYCT"']
    for number, (axis, size) in enumerate(sizes.items()):
        lines += [f"[Axis {number} Parameters Common]", f'AxisCode="{axis}"', f"MaxSize={size}"]
    lines += ["[Reference Image Parameter]", "WidthConvertValue=0.5", "HeightConvertValue=0.25"]
    path.write_text("\r\n".join([*lines, 'WidthUnit="um"', 'HeightUnit="um"']), "utf-16")
    (folder := path.with_name(f"{path.name}.files")).mkdir()
    for t, c in np.ndindex(planes.shape[:2]):
        tifffile.imwrite(plane := folder / f"s_C{c + 1:03}T{t + 1:03}.tif", planes[t, c])
        plane.with_suffix(".pty").write_text(f"[Axis 4 Parameters]\r\nAbsPositionValue={1000 * times_s[t]}", "utf-16")
    return path


def write_prairie(folder, planes, times_s, stage_um=lambda cycle: 0):
    """`planes` are `(T, Z, C, Y, X)`. Each time is a cycle, with a file for each channel."""
    cycles = ""
    for t, volume in enumerate(planes):
        names = [f"T_Cycle{t + 1:05}_Ch{c + 1}_000001.ome.tif" for c in range(volume.shape[1])]
        for c, name in enumerate(names):
            write_pages(folder / name, volume[:, c], [""] * len(volume))
        stage = (
            '<PVStateShard><PVStateValue key="positionCurrent"><SubindexedValues index="XAxis">'
            f'<SubindexedValue subindex="0" value="{stage_um(t)}"/></SubindexedValues></PVStateValue></PVStateShard>'
        )
        cycles += '<Sequence type="TSeries ZSeries Element">'
        for z in range(len(volume)):
            files = "".join(
                f'<File channel="{c + 1}" channelName="Ch{c + 1}" page="{z + 1}" filename="{name}"/>'
                for c, name in enumerate(names)
            )
            cycles += (
                f'<Frame relativeTime="{z / 100}" absoluteTime="{3 + times_s[t] + z / 100}">{files}{stage}</Frame>'
            )
        cycles += "</Sequence>"
    (folder / "T.xml").write_text(
        '<?xml version="1.0"?><PVScan version="5.5"><PVStateShard><PVStateValue key="micronsPerPixel">'
        '<IndexedValue index="XAxis" value="0.5"/><IndexedValue index="YAxis" value="0.25"/>'
        f"</PVStateValue></PVStateShard>{cycles}</PVScan>"
    )
    return folder
