"""The EEG corpora, as recordings that can be played to the cue."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from affectd.common.errors import InputError
from affectd.common.samples import EegBlock
from affectd.cues.eeg.windows import EegWindow, Windower
from affectd.sensors.files.eeg import read_eeg


@dataclass(frozen=True)
class EegRecording:
    person: str
    label: str
    signal: EegBlock

    def part(self, start_s: float, end_s: float = np.inf, sites: Sequence[str] = ()) -> EegBlock:
        whole = self.signal
        sites = [site for site in whole.channels if site in sites or not sites]
        first, last = (round(min(s, whole.end_s) * whole.rate_hz) for s in (start_s, end_s))
        rows = whole.microvolts[[whole.channels.index(site) for site in sites], first:last]
        return EegBlock(start_s, rows, whole.rate_hz, tuple(sites))


def windows(block: EegBlock) -> list[EegWindow]:
    return list(Windower().add(block))


def load_npz(path: Path) -> list[EegRecording]:
    """Recordings end to end in `data`, with `start`, `length`, `subject` and `label` for each."""
    try:
        with np.load(path) as file:
            microvolts = file["data"] * float(file["scale_uv"])
            rate_hz, sites = float(file["rate"]), tuple(map(str, file["channels"]))
            rows = zip(file["subject"], file["label"], file["start"], file["length"], strict=True)
    except (BadZipFile, EOFError, KeyError, ValueError) as error:
        raise InputError(f"{path}: damaged, or not as docs/reference/training.md says") from error
    return [
        EegRecording(
            str(person), str(label), EegBlock(0, microvolts[:, at : at + n], rate_hz, sites)
        )
        for person, label, at, n in rows
    ]


def _published(files: Iterable[Path]) -> list[EegRecording]:
    recordings = []
    for path in sorted(files):
        person, phase = path.stem.removeprefix("Subject").split("_")
        label, length_s = {"1": ("rest", 120), "2": ("arithmetic", 60)}[phase]
        blocks = [block for block in read_eeg(path) if block.time_s < length_s]
        microvolts = np.hstack([block.microvolts for block in blocks])
        signal = EegBlock(0, microvolts, blocks[0].rate_hz, blocks[0].channels)
        recordings.append(EegRecording(str(int(person)), label, signal))
    return recordings


def load_eegmat(data: Path) -> list[tuple[EegRecording, EegRecording]]:
    """Each person at rest and doing arithmetic, from eegmat.npz or from PhysioNet's EDF files."""
    packed, folder = data / "eeg" / "eegmat.npz", data / "eeg" / "eegmat"
    found = load_npz(packed) if packed.exists() else _published(folder.glob("Subject*_[12].edf"))
    if not found:
        raise InputError(f"{packed}: missing, as is {folder}; see docs/reference/training.md")
    tasks = {recording.person: recording for recording in found if recording.label != "rest"}
    return [(rest, tasks[rest.person]) for rest in found if rest.label == "rest"]
