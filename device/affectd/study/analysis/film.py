"""Draws what the cues saw on a recording, and saves it as a video with the recording's sound."""

import math
import textwrap
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from affectd.common.samples import FRAME_RATE_HZ, SOUND_RATE_HZ, Frame, Sample, Sound
from affectd.cues.catalogue import rows_fed
from affectd.cues.labels import GESTURE_ROWS
from affectd.protocol.labels import STATES, Attention
from affectd.study.analysis.film_mark import COMMENT
from affectd.unit.engine.engine import Engine
from affectd.unit.engine.seconds import Second, evidence_in, second_of

_GREEN, _AMBER, _GREY, _WHITE = (80, 220, 80), (0, 180, 255), (110, 110, 110), (255, 255, 255)
_HEIGHT_PX, _PANEL_PX, _LINE_PX, _LINE_CHARACTERS = 480, 300, 22, 32
_FONT = cv2.FONT_HERSHEY_SIMPLEX


class Film:
    """Give `see` every sample, and then close it. The picture is what the cues were given."""

    def __init__(self, path: Path, *, with_sound: bool) -> None:
        self._container = av.open(str(path.resolve()), "w")
        self._container.metadata["comment"] = COMMENT
        options = {"preset": "veryfast", "crf": "24"}
        self._video: Any = self._container.add_stream("libx264", FRAME_RATE_HZ, options=options)
        self._audio: Any = None
        if with_sound:
            self._audio = self._container.add_stream("aac", SOUND_RATE_HZ, layout="mono")
        self._width_px = 0
        self._slot, self._heard = -1, 0
        self._rows = rows_fed()

    def see(self, engine: Engine, sample: Sample) -> None:
        if isinstance(sample, Frame):
            self._show(sample, second_of(engine))
        elif isinstance(sample, Sound) and self._width_px:  # the first frame sets the file up
            self._hear(sample)

    def close(self) -> None:
        with self._container:
            if self._width_px:
                for stream in self._container.streams:
                    self._container.mux(stream.encode(None))  # type: ignore[attr-defined]

    def _hear(self, sound: Sound) -> None:
        """Fills any gap with silence, a second at a time, so that the sound stays in step."""
        while (gap := round(sound.time_s * SOUND_RATE_HZ) - self._heard) > SOUND_RATE_HZ // 50:
            self._add_sound(np.zeros(min(gap, SOUND_RATE_HZ), np.float32))
        self._add_sound(np.nan_to_num(sound.pcm).clip(-1, 1))

    def _add_sound(self, pcm: Any) -> None:
        frame = av.AudioFrame.from_ndarray(pcm[None], "fltp", "mono")
        frame.sample_rate, frame.time_base = SOUND_RATE_HZ, Fraction(1, SOUND_RATE_HZ)
        frame.pts, self._heard = self._heard, self._heard + len(pcm)
        self._container.mux(self._audio.encode(frame))

    def _show(self, frame: Frame, second: Second) -> None:
        height, width = frame.bgr.shape[:2]
        if not self._width_px:
            self._width_px = 2 * min(max(round(_HEIGHT_PX * width / height / 2), 1), 2 * _HEIGHT_PX)
            encoder = self._video.codec_context
            encoder.width, encoder.height = self._width_px + _PANEL_PX, _HEIGHT_PX
        picture = cv2.resize(frame.bgr, (self._width_px, _HEIGHT_PX), interpolation=cv2.INTER_AREA)
        if "head_x" in second:
            _draw_face(picture, second)
        shown = av.VideoFrame.from_ndarray(np.hstack([picture, self._panel(second)]), "bgr24")
        self._slot = max(self._slot + 1, math.floor(frame.time_s * FRAME_RATE_HZ + 0.05))
        shown.pts, shown.time_base = self._slot, Fraction(1, FRAME_RATE_HZ)
        self._container.mux(self._video.encode(shown))

    def _panel(self, second: Second) -> Any:
        panel = np.zeros((_HEIGHT_PX, _PANEL_PX, 3), np.uint8)
        for row, state in enumerate(STATES, 2):
            corner = (130 + round(160 * second[state]), row * _LINE_PX + _LINE_PX)
            colour = _GREEN if state == second["state"] else _GREY
            cv2.rectangle(panel, (130, corner[1] - 12), corner, colour, -1)
        for row, line in enumerate(self._lines(second), 1):
            cv2.putText(panel, line, (10, row * _LINE_PX), _FONT, 0.5, _WHITE, 1, cv2.LINE_AA)
        return panel

    def _lines(self, second: Second) -> list[str]:
        lines = [f"{second['offset_s']:.1f} s", f"seems: {second['state']}", *map(str, STATES), ""]
        lines += [f"{key}: {second[key]}" for key in ("expression", "attention")]
        gestures = []
        for row, (evidence, _) in evidence_in(second, self._rows).items():
            label, share = max(evidence.probabilities.items(), key=lambda each: each[1])
            if row in GESTURE_ROWS:
                gestures.append(f"{row} {label}")
            else:
                lines.append(f"{row}: {label} {share:.0%}, q {evidence.quality:.1f}")
        signs = [key[5:] for key in second if key.startswith("sign_") and second[key]]
        return lines + textwrap.wrap(", ".join(signs + gestures), _LINE_CHARACTERS)


def _draw_face(picture: Any, second: Second) -> None:
    height, width = picture.shape[:2]
    x, y, side = second["head_x"] * width, second["head_y"] * height, second["head_size"] * height
    corners = cv2.boxPoints(((x, y), (side, side), second["head_roll_deg"])).astype(np.int32)
    colour = _GREEN if second["attention"] == Attention.ON_SCREEN else _AMBER
    cv2.polylines(picture, [corners], True, colour, 2, cv2.LINE_AA)
    right, up = (side * math.sin(math.radians(second[f"gaze_{to}_deg"])) for to in ("right", "up"))
    start, end = (round(x), round(y)), (round(x + right), round(y - up))
    cv2.arrowedLine(picture, start, end, _WHITE, 2, cv2.LINE_AA)
