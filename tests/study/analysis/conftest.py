import pytest

from support.builders import resting_eeg
from support.eeg_formats import WRITERS


@pytest.fixture
def eeg(tmp_path):
    """Writes an EEG recording, which is the kind that is quickest to analyse."""

    def write(name, seconds=6, seed=0):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        form = "gui.txt" if path.suffix == ".txt" else "eeg.edf"
        WRITERS[form](path, resting_eeg(seconds, seed=seed), 250)
        return path

    return write
