"""Posture on video, from where the head is against where it usually is."""

import math
from dataclasses import astuple, replace

from affectd.common.evidence import Evidence
from affectd.common.samples import Frame
from affectd.cues.camera.body.posture import Bearing, PostureJudge, bearing
from affectd.cues.camera.face.mesh import Face
from affectd.cues.camera.vision.pacing import Pace
from affectd.cues.camera.vision.region import Region
from affectd.cues.labels import Posture
from affectd.learner.face_normal import ASKED_FOR_S
from affectd.learner.normal import LearningPace, Normal
from affectd.protocol.labels import BaselineState

_MOVED, _STALE = 0.2, 0.35  # in face sizes
_QUALITY_ASKED, _QUALITY_ASSUMED = 0.9, 0.6  # by where the upright bearing came from
# Upright is the median of the first 20 s at the screen, so that the moment of sitting down or of
# reaching for the screen does not set it. Nothing says that a later bearing is more upright.
_UPRIGHT = LearningPace(2, 2, settled=14, calmer_by=math.inf, requested=2, lapses_s=ASKED_FOR_S)


class PostureCue:
    def __init__(self, judge: PostureJudge) -> None:
        self.normal = Normal(_UPRIGHT)
        self._judge = judge
        self._bearing: Bearing | None = None
        self._measured_at: Region | None = None
        self._is_stale = False
        self._pace = Pace(5.0, 60.0)
        self._baseline_pace = Pace(1.5)
        self._report_pace = Pace(0.0, 2.0)
        self._reported: Posture | None = None

    def see_face(self, frame: Frame, face: Face, at_work: bool) -> None:
        """`at_work` says that the learner faces the screen and is not acting."""
        self.normal.advance(frame.time_s)
        asked = self.normal.request is BaselineState.TAKING
        wanted = asked or (at_work and self.normal.trust < 1)
        learning = wanted or (at_work and not self.normal.is_settled)
        sample_due = learning and self._baseline_pace.take(frame.time_s)
        self._measure(frame, face, hurry=wanted and sample_due)
        if sample_due and self._bearing and not self._is_stale:
            self.normal.add(frame.time_s, astuple(self._bearing), calmness=0.0)

    def _measure(self, frame: Frame, face: Face, hurry: bool) -> None:
        """Shoulders are costly to find, so that is done again only when the head has moved."""
        if (bodies := self._judge.bodies) is None:
            self._bearing = bearing(None, face.box, face.pitch_deg)
            return
        # A camera that cannot see the shoulders would otherwise be in this hurry all lesson.
        if hurry and self._bearing:
            self._pace.hurry()
        if self._pace.take(frame.time_s, self._has_left(face.box, _MOVED)):
            self._measured_at = face.box
            body = bodies.read(frame.bgr, face.box)
            self._bearing = body and bearing(body, face.box, face.pitch_deg)
        if self._bearing:
            self._bearing = replace(self._bearing, head_pitch_deg=face.pitch_deg)
        self._is_stale = self._has_left(face.box, _STALE)

    def _has_left(self, box: Region, by: float) -> bool:
        return self._measured_at is None or not self._measured_at.is_near(box, by)

    def see_head(self, head: Region) -> None:
        """With the face out of sight, all but the head's place is taken to be as last seen."""
        if self._bearing:
            self._bearing = replace(self._bearing, head_x=head.x, head_y=head.y)
            self._measured_at, self._is_stale = head, False

    def report(self, time_s: float, at_desk: float) -> Evidence | None:
        centre = self.normal.centre
        upright = (
            Bearing(*centre.tolist()) if centre is not None and self.normal.trust == 1 else None
        )
        shares = self._judge.judge(self._bearing, upright, at_desk)
        label = max(shares, key=shares.__getitem__)
        if not self._report_pace.take(time_s, label is not self._reported):
            return None
        self._reported = label
        quality = _QUALITY_ASKED if self.normal.was_requested else _QUALITY_ASSUMED
        known = self._bearing and upright and not self._is_stale
        return Evidence(time_s, shares, quality if known or label is Posture.WRITING else 0.0)
