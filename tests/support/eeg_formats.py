"""One signal, written in each format that an EEG recording may have."""

import gzip
import struct

import edfio
import numpy as np

from affectd.common.electrodes import DAISY_SITES

_START_S = 1_800_000_000


def _gui(path, microvolts, rate_hz):
    channels, count = microvolts.shape
    names = ", ".join(f"EXG Channel {index}" for index in range(channels))
    header = (
        f"%OpenBCI Raw EXG Data\n%Number of channels = {channels}\n%Sample Rate = {rate_hz} Hz\n"
        f"Sample Index, {names}, {'Other, ' * 13}Timestamp, Marker Channel"
    )
    index = np.arange(count)
    table = np.c_[index % 256, microvolts.T, _START_S + index / rate_hz]
    row = f"%d, {'%.6f, ' * channels}{'0.0, ' * 13}%.3f, 0.0"
    with gzip.open(path, "wt", 1) if path.suffix == ".gz" else path.open("w") as file:
        np.savetxt(file, table, row, header=header, comments="")


def _brainflow(path, microvolts, rate_hz):
    index = np.arange(microvolts.shape[1])
    table = np.c_[index % 256, microvolts.T, _START_S + index / rate_hz]
    cells = ["%.6f"] * (1 + len(microvolts)) + ["0.000000"] * 13 + ["%.6f", "0.000000"]
    np.savetxt(path, table, "\t".join(cells))


def _edf(path, microvolts, rate_hz):
    bdf = path.suffix == ".bdf"
    kind, signal = (edfio.Bdf, edfio.BdfSignal) if bdf else (edfio.Edf, edfio.EdfSignal)
    rows = zip(microvolts, DAISY_SITES, strict=False)
    kind([signal(x, rate_hz, label=site, physical_dimension="uV") for x, site in rows]).write(path)


def xdf_chunk(tag, content, stream=None):
    body = struct.pack("<H", tag) + (b"" if stream is None else struct.pack("<I", stream)) + content
    return b"\4" + struct.pack("<I", len(body)) + body


def xdf_header(stream, kind, labels, rate_hz, form="float32", unit="microvolts", name="amp"):
    channels = "".join(f"<channel><label>{x}</label><unit>{unit}</unit></channel>" for x in labels)
    info = (
        f'<?xml version="1.0"?><info><name>{name}</name><type>{kind}</type>'
        f"<channel_count>{len(labels)}</channel_count><nominal_srate>{rate_hz}</nominal_srate>"
        f"<channel_format>{form}</channel_format><desc><channels>{channels}</channels></desc></info>"
    )
    return xdf_chunk(2, info.encode(), stream)


def xdf_samples(stream, times_s, rows, form="<f4", stamp_every=1):
    body = b"".join(
        (b"\0" if at % stamp_every else b"\10" + struct.pack("<d", time_s))
        + np.asarray(row, form).tobytes()
        for at, (time_s, row) in enumerate(zip(times_s, rows, strict=True))
    )
    return xdf_chunk(3, b"\4" + struct.pack("<I", len(rows)) + body, stream)


def xdf_file(*chunks):
    """Ends with the footer of stream 1."""
    head = xdf_chunk(1, b"<info><version>1.0</version></info>")
    return b"XDF:" + head + b"".join(chunks) + xdf_chunk(6, b"<info></info>", 1)


def _xdf(path, microvolts, rate_hz):
    times_s = 5000 + np.arange(microvolts.shape[1]) / rate_hz
    chunks = (
        xdf_samples(1, times_s[at : at + 64], microvolts.T[at : at + 64], stamp_every=10)
        for at in range(0, len(times_s), 64)
    )
    content = xdf_file(xdf_header(1, "EEG", DAISY_SITES[: len(microvolts)], rate_hz), *chunks)
    path.write_bytes(gzip.compress(content, 1) if path.suffix == ".xdfz" else content)


WRITERS = {"gui.txt": _gui, "gui.txt.gz": _gui, "brainflow.tsv": _brainflow}
WRITERS |= {"eeg.edf": _edf, "eeg.bdf": _edf, "eeg.xdf": _xdf, "eeg.xdfz": _xdf}
