import struct

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from affectd.common.errors import InputError
from affectd.sensors.files.eeg import read_eeg
from support.builders import resting_eeg
from support.eeg_formats import xdf_chunk, xdf_file, xdf_header, xdf_samples

SIGNAL, TIMES_S = resting_eeg(4, 2).T, 900 + np.arange(1000) / 250
SITES = ("Fp1", "Cz")
HEADER = xdf_header(1, "EEG", SITES, 250)
BOUNDARY = xdf_chunk(5, bytes.fromhex("43a546dccbf5410fb30ed5467383cbe4"))


def clock(stream, time_s, offset_s):
    return xdf_chunk(4, struct.pack("<dd", time_s, offset_s), stream)


def part(first, last, later_s=0):
    return xdf_samples(1, TIMES_S[first:last] + later_s, SIGNAL[first:last])


@pytest.fixture
def read(tmp_path):
    def blocks(*chunks, **options):
        (tmp_path / "lab.xdf").write_bytes(xdf_file(*chunks))
        return list(read_eeg(tmp_path / "lab.xdf", **options))

    return blocks


def signal_of(blocks):
    return np.hstack([block.microvolts for block in blocks]).T


def test_the_eeg_is_found_among_markers_sound_and_its_own_quality(read, caplog):
    blocks = read(
        xdf_header(2, "Markers", ["event"], 0, "string"),
        xdf_header(3, "Audio", ["left"], 16_000, "int16"),
        xdf_header(4, "EEG-Quality", SITES, 250),
        xdf_header(5, "EEG", SITES, 250, name="switched off"),
        xdf_header(1, "EEG", ["ECG", *SITES], 250),
        xdf_chunk(3, b"\1\1\0\1\2go", 2),
        xdf_samples(3, TIMES_S, np.ones((1000, 1)), "<i2"),
        xdf_samples(4, TIMES_S, np.ones((1000, 2))),
        xdf_samples(1, TIMES_S, np.c_[np.ones(1000), SIGNAL], stamp_every=7),
    )
    assert (blocks[0].channels, blocks[0].time_s, blocks[-1].end_s) == (SITES, 0, 4)
    np.testing.assert_allclose(signal_of(blocks), SIGNAL, atol=1e-3)
    assert not caplog.text


@pytest.mark.parametrize(
    ("unit", "scale"),
    [("µV", 1), ("millivolts", 1e-3), ("Volts", 1e-6), ("0", 1e-6), ("-6", 1), ("", 1), ("", 1e-6)],
)
def test_every_unit_becomes_microvolts(read, unit, scale):
    header = xdf_header(1, "EEG", SITES, 250, "double64", unit)
    blocks = read(header, xdf_samples(1, TIMES_S, SIGNAL * scale, "<f8"))
    np.testing.assert_allclose(signal_of(blocks), SIGNAL)


def test_a_gap_stays_a_gap_and_a_restarted_clock_is_none(read, caplog):
    gap = read(HEADER, part(0, 300), part(300, 1000, 30))
    assert [block.time_s for block in gap[2:5]] == pytest.approx([1, 31.2, 31.5])
    restarted = read(
        HEADER, clock(1, 900, 10), part(0, 500), part(500, 1000, -800), clock(1, 104, 810)
    )
    assert (len(signal_of(restarted)), restarted[-1].end_s) == (1000, 4)
    assert not caplog.text
    assert read(HEADER, part(0, 510), part(510, 1000, -800))[-1].end_s == pytest.approx(4)
    assert "its clock goes back" in caplog.text


@pytest.mark.parametrize(("first_frame", "begins_s"), [(0, 1.5), (1, 1.5), (250, 11.5)])
def test_beside_a_video_time_counts_from_its_first_frame(read, first_frame, begins_s):
    frames = np.arange(50)
    chunks = (
        *(HEADER, xdf_header(2, "Video", ["frame"], 25, "int32")),
        *(clock(1, 900, -600), clock(2, 20, 278.5), part(0, 1000)),
        xdf_samples(2, 20 + frames / 25, first_frame + frames[:, None], "<i4"),
    )
    assert read(*chunks, beside_video=True)[0].time_s == pytest.approx(begins_s)
    assert read(*chunks)[0].time_s == 0


def test_a_rate_that_is_not_stated_comes_from_the_times(read):
    assert read(xdf_header(1, "EEG", SITES, 0), part(0, 1000))[0].rate_hz == 250


def test_reading_goes_on_after_damage(read, caplog):
    blocks = read(HEADER, part(0, 250), b"\0" * 99, part(250, 750), BOUNDARY, part(750, 1000))
    assert [block.time_s for block in blocks] == pytest.approx([0, 0.5, 3, 3.5])
    assert "damaged" in caplog.text


def test_unnamed_channels_must_be_named_and_one_of_two_headsets_chosen(read):
    unnamed = xdf_header(1, "EEG", ["1", "2"], 250), part(0, 1000)
    assert read(*unnamed, channels=["", "O1"])[0].channels == ("O1",)
    with pytest.raises(InputError, match=r"\[eeg\] channels"):
        read(*unnamed)
    other = xdf_header(2, "EEG", SITES, 250, name="teacher"), xdf_samples(2, TIMES_S, SIGNAL)
    with pytest.raises(InputError, match=r"several EEG streams.*'amp'.*'teacher'"):
        read(HEADER, part(0, 1000), *other)
    for stream, end_s in (("amp", 2), ("Teacher", 4), ("2", 4)):
        assert read(HEADER, part(0, 500), *other, stream=stream)[-1].end_s == end_s
    with pytest.raises(InputError, match=r"no EEG stream 'ada' .* 1 'amp' .* 2 'teacher'"):
        read(HEADER, part(0, 500), *other, stream="ada")
    with pytest.raises(InputError, match=r"no EEG stream.*'amp' \(Markers\)"):
        read(xdf_header(1, "Markers", ["event"], 0, "string"))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.integers(0, 600), st.binary(max_size=3))
def test_a_mangled_file_is_read_or_refused_but_never_a_crash(read, at, junk):
    content = HEADER + clock(1, 900, 1) + part(0, 20)
    try:
        assert read(content[:at] + junk + content[at + 2 :])
    except InputError as error:
        assert "lab.xdf" in str(error)  # noqa: PT017
