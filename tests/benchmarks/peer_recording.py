"""The recording that both sides get: a minute of 640x480 at 10 frames a second, with sound."""

from itertools import chain, cycle, islice, takewhile

import av
import cv2
import edfio
import numpy as np
from peer_affectd import EEG, EEG_RATE_HZ
from peer_feed import FRAME_RATE_HZ, FRAMES, SHAPE, SOUND, SOUND_RATE_HZ

from affectd.common.electrodes import CYTON_SITES
from affectd.sensors.files.recording import read_frames, read_sound
from support.builders import resting_eeg

SECONDS = 60
VIDEO, EDF = "lesson.mp4", "lesson.edf"
STEPS, _CHUNK = SECONDS * FRAME_RATE_HZ, SOUND_RATE_HZ // FRAME_RATE_HZ


def vga(bgr):
    """The middle of a wide picture; a tall one gets bars at its sides."""
    height, width = bgr.shape[:2]
    margin = (width - height * 4 // 3) // 2
    bgr = cv2.copyMakeBorder(bgr, 0, 0, max(0, -margin), max(0, -margin), cv2.BORDER_CONSTANT)
    return cv2.resize(bgr[:, max(0, margin) :][:, : height * 4 // 3], SHAPE[1::-1])


def _start_of(samples):
    return takewhile(lambda sample: sample.time_s < SECONDS, samples)


def clip_steps(path):
    pictures = []
    for frame in _start_of(read_frames(path)):  # a slower video's frames are repeated
        pictures += [vga(frame.bgr)] * (round(frame.time_s * FRAME_RATE_HZ) + 1 - len(pictures))
    pcm = np.zeros((SECONDS + 2) * SOUND_RATE_HZ, np.float32)
    for sound in _start_of(read_sound(path)):
        at = round(sound.time_s * SOUND_RATE_HZ)
        pcm[at : at + len(sound.pcm)] = sound.pcm
    return zip(pictures, pcm.reshape(-1, _CHUNK), strict=False)


def talking(paths):
    """The clips one after another, and again until the minute is full."""
    return list(islice(cycle(chain.from_iterable(map(clip_steps, paths))), STEPS))


def with_grain(bgr):
    rng = np.random.default_rng(0)
    return [np.clip(bgr + rng.normal(0, 3, bgr.shape), 0, 255).astype(np.uint8) for _ in range(10)]


def empty_seat(steps):
    """The wall beside the speaker, with a camera's grain, while their voice goes on."""
    walls = cycle(with_grain(cv2.resize(steps[0][0][:, :100], SHAPE[1::-1])))
    return [(next(walls), pcm) for _, pcm in steps]


def save_decoded(steps, folder):
    for name, arrays in zip((FRAMES, SOUND), zip(*steps, strict=True), strict=True):
        with (folder / name).open("wb") as file:
            file.writelines(arrays)
    np.save(folder / EEG, resting_eeg(SECONDS))


def save_encoded(steps, folder):
    """For 'affectd analyze'."""
    with av.open(str(folder / VIDEO), "w") as file:
        video = file.add_stream("libx264", FRAME_RATE_HZ, {"preset": "veryfast", "crf": "18"})
        video.height, video.width = SHAPE[:2]
        audio = file.add_stream("aac", SOUND_RATE_HZ, layout="mono")
        for bgr, pcm in steps:
            sound = av.AudioFrame.from_ndarray(pcm[np.newaxis], "flt", "mono")
            sound.sample_rate = SOUND_RATE_HZ
            file.mux(video.encode(av.VideoFrame.from_ndarray(bgr, "bgr24")) + audio.encode(sound))
        file.mux(video.encode() + audio.encode())
    signals = [
        edfio.EdfSignal(row, EEG_RATE_HZ, label=site, physical_dimension="uV")
        for site, row in zip(CYTON_SITES, resting_eeg(SECONDS), strict=True)
    ]
    edfio.Edf(signals).write(folder / EDF)
