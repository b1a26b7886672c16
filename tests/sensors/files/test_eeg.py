import gzip
import re
import tracemalloc

import edfio
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from affectd.common.electrodes import CYTON_SITES, DAISY_SITES, canonical
from affectd.common.errors import InputError
from affectd.sensors.files.eeg import read_eeg
from support.builders import resting_eeg
from support.eeg_formats import WRITERS

SIGNAL = resting_eeg(3).round(2) + 50_000
GUI = (
    "%OpenBCI Raw EXG Data\n%Number of channels = 8\n%Sample Rate = 250 Hz\nSample Index, "
    + "".join(f"EXG Channel {index}, " for index in range(8))
    + "Accel Channel 0, Timestamp (Formatted)\n"
    + "".join(
        f"{i % 256}, {', '.join(f'{x:.2f}' for x in row)}, 0, 12:00:53\n"
        for i, row in enumerate(SIGNAL.T)
    )
)


def whole(path, *channels):
    blocks = list(read_eeg(path, channels))
    return np.hstack([block.microvolts for block in blocks]), blocks[0].rate_hz, blocks[0].channels


@pytest.fixture
def saved(tmp_path):
    def save(content, name="eeg.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(", ", ";").replace(".", ","),
        lambda text: text.replace(", ", "\t"),
        lambda text: "Tuesday, room 4\n\n" + text.replace("\n", "\n,,,\n"),
        lambda text: "".join('"' + row.replace(", ", '","') + '"\n' for row in text.splitlines()),
        lambda text: text.upper(),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(saved, resave):
    microvolts, rate_hz, channels = whole(saved(resave(GUI)))
    assert (rate_hz, channels) == (250, CYTON_SITES)
    np.testing.assert_allclose(microvolts, SIGNAL)


def test_a_montage_names_the_inputs_and_leaves_some_unused(saved):
    microvolts, _, channels = whole(
        saved(gzip.compress(GUI.encode()), "eeg.txt.gz"), "cz", "", "T5"
    )
    assert channels == ("Cz", "P7")
    np.testing.assert_allclose(microvolts, SIGNAL[[0, 2]])


def test_a_pause_in_the_timestamps_stays_a_hole(saved):
    rows = GUI.splitlines()
    stamped = [
        f"{row}, {1557936053329 + 4 * i + 30_000 * (i >= 300)}" for i, row in enumerate(rows[4:])
    ]
    blocks = list(read_eeg(saved("\n".join(rows[:4] + stamped))))
    assert [block.time_s for block in blocks[:5]] == pytest.approx(
        [0, 0.5, 1, 31.2, 31.5], abs=0.01
    )


@pytest.mark.parametrize("unwritten", [0, 50_000])
def test_a_cut_off_table_yields_what_it_holds(saved, caplog, unwritten):
    assert whole(saved(GUI[:-60] + "\0" * unwritten))[0].shape == (8, 749)
    assert "cut off" in caplog.text


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_signal_and_when_cut_off_its_start(tmp_path, caplog, name):
    signal, path = resting_eeg(70, 16, 125), tmp_path / name
    WRITERS[name](path, signal, 125)
    microvolts, rate_hz, channels = whole(path)
    assert (rate_hz, channels, caplog.text) == (125, DAISY_SITES, "")
    np.testing.assert_allclose(microvolts, signal, atol=0.01)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 5])
    held = whole(path)[0]
    assert held.shape[1] == pytest.approx(0.6 * signal.shape[1], rel=0.05)
    np.testing.assert_array_equal(held, microvolts[:, : held.shape[1]])
    assert f"{name}: cut off" in caplog.text


@pytest.mark.parametrize("name", ["gui.txt", "eeg.bdf", "eeg.xdf"])
def test_memory_does_not_grow_with_the_recording(tmp_path, name):
    def peak(seconds):
        WRITERS[name](tmp_path / name, resting_eeg(seconds, 16, 125), 125)
        tracemalloc.start()
        try:
            assert max(block.end_s for block in read_eeg(tmp_path / name)) == pytest.approx(seconds)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(300) < 1.3 * peak(60)


def test_numbered_inputs_have_openbcis_sites_in_a_bdf_and_must_be_named_in_an_edf(saved):
    def numbered(kind, signal):
        labels = ["EEG 1", "EEG 2", "EEG 3", "EEG 4", "Accel X"]
        rows = zip(resting_eeg(3, 5), labels, strict=True)
        return saved(kind([signal(x, 250, label=name) for x, name in rows]).to_bytes())

    assert whole(numbered(edfio.Bdf, edfio.BdfSignal))[2] == ("Fp1", "Fp2", "T7", "T8")
    edf = numbered(edfio.Edf, edfio.EdfSignal)
    assert whole(edf, "Cz", "", "O1")[2] == ("Cz", "O1")
    with pytest.raises(InputError, match=r"list the numbered ones in \[eeg\] channels"):
        whole(edf)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("Dear diary", "not an EEG recording"),
        (b"\x89PNG\0\0", "not an EEG recording"),
        pytest.param("1,2,3,4,5,6\n" * 999, "'%Sample Rate' line", id="bare"),
        pytest.param(GUI.replace("\n7, ", "\n7, oops"), ":12: a sample is missing or", id="word"),
        pytest.param(GUI.replace("\n0, ", "\n0, oops"), ":5: a sample is missing", id="first"),
        pytest.param(GUI.replace("250 Hz", "0 Hz"), "sampled at 0 Hz", id="rate"),
        pytest.param(b"0       " + b"?" * 999, "a damaged EDF", id="edf"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(saved, content, message):
    with pytest.raises(InputError, match=rf"eeg\.txt.*{message}"):
        whole(saved(content))


def edf_bytes(kind=edfio.Edf, signal=edfio.EdfSignal):
    labels = ["EEG FP1-REF", "EEG T5", "ECG", "EEG A2-A1"]
    rows = zip(resting_eeg(3, 4) / 1000, labels, strict=True)
    return kind(
        [signal(x, 250, label=name, physical_dimension="mV") for x, name in rows]
    ).to_bytes()


@pytest.mark.parametrize("kinds", [(edfio.Edf, edfio.EdfSignal), (edfio.Bdf, edfio.BdfSignal)])
def test_edf_and_bdf_in_millivolts_with_clinical_names(saved, kinds):
    microvolts, rate_hz, channels = whole(saved(edf_bytes(*kinds)))
    assert (rate_hz, channels) == (250, ("Fp1", "P7"))
    np.testing.assert_allclose(microvolts, resting_eeg(3, 4)[:2], atol=0.01)


@pytest.mark.parametrize("kinds", [(edfio.Edf, edfio.EdfSignal), (edfio.Bdf, edfio.BdfSignal)])
@pytest.mark.parametrize(
    "rewrite",
    [
        lambda head: head if head[0] == 255 else b"20160817" + head[8:],
        lambda head: re.sub(rb" {2,}", lambda pad: b"\0" * len(pad[0]), head),
        lambda head: head.replace(b"mV      ", b"mV\0junk\0"),
        lambda head: head.replace(b"0.0", b"0,0"),
        lambda head: (
            head[:168] + b"17.08.1625:61:00" + b"256     " + head[192:]
            if head[0] == 255
            else head[:168] + b"??.??.??  :  :  " + head[184:]
        ),
    ],
    ids=["date for version", "NULs", "C strings", "decimal commas", "other fields wrong"],
)
def test_a_header_that_breaks_the_standard_reads_as_a_clean_one(saved, caplog, kinds, rewrite):
    content = edf_bytes(*kinds)
    found = whole(saved(rewrite(content[:1280]) + content[1280:]))
    np.testing.assert_equal(found, whole(saved(content)))
    assert not caplog.text


@pytest.mark.parametrize(("extra", "warning"), [(7, ""), (4321, "longer than its header says")])
def test_bytes_after_the_records_that_the_header_counts_are_no_signal(
    saved, caplog, extra, warning
):
    found = whole(saved(edf_bytes() + b"\x7f" * extra))
    np.testing.assert_equal(found, whole(saved(edf_bytes())))
    assert warning in caplog.text
    assert "cut off" not in caplog.text


@pytest.mark.parametrize("count", [b"-1", b"0", b""])
def test_an_edf_that_never_got_its_count_is_read_whole(saved, count):
    content = edf_bytes()
    assert whole(saved(content[:236] + count.ljust(8) + content[244:]))[0].shape == (2, 750)


def test_a_discontinuous_edf_draws_a_warning(saved, caplog):
    content = edf_bytes()
    assert whole(saved(content[:192] + b"EDF+D" + content[197:]))[0].shape == (2, 750)
    assert "discontinuous" in caplog.text


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(
    st.sampled_from([GUI[:3000].encode(), edf_bytes()]), st.integers(0, 1300), st.binary(max_size=3)
)
def test_a_mangled_file_is_read_or_refused_but_never_a_crash(saved, content, at, junk):
    try:
        assert len(whole(saved(content[:at] + junk + content[at + 2 :]))[0]) > 0
    except InputError as error:
        assert "eeg.txt" in str(error)  # noqa: PT017


@pytest.mark.parametrize(
    ("label", "site"),
    [
        ("EEG Fp1", "Fp1"),
        ("T5", "P7"),
        ("Fcz.", "FCz"),
        ("C3-A2", "C3"),
        ("Fp1-F7", None),
        ("EOG", None),
    ],
)
def test_channel_names_as_they_come(label, site):
    assert canonical(label) == site


def test_one_real_recording_reads_alike_in_three_formats(data):
    folder = data / "eeg/formats"
    old, new, tsv = (whole(next(folder.glob(name))) for name in ("*old*", "*v6*", "*.tsv"))
    for other in (old, tsv):
        assert other[1:] == new[1:] == (250, CYTON_SITES)
        np.testing.assert_allclose(other[0], new[0][:, : other[0].shape[1]], atol=0.05)
    assert {"Fp1", "P7", "Cz"} < set(whole(next(folder.glob("*.edf")))[2])
