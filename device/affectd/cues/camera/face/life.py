"""Watches the faces in view for signs of life, so that a poster never counts as a learner."""

import math

from affectd.common.samples import Frame
from affectd.cues.camera.budget import Allowance
from affectd.cues.camera.face.finder import MAX_FACES
from affectd.cues.camera.face.mesh import Face
from affectd.cues.camera.face.snapshot import Likeness, Snapshot
from affectd.cues.camera.face.sway import Sway
from affectd.cues.camera.vision.region import Region

PICTURE_AFTER_S = 35.0  # a reader can go half a minute without a blink
_LOOK_CLOSELY_AFTER_S = 15.0  # most learners have blinked by then, which is cheap to see
BREATHING_COUNTS_S = 300.0  # after the last stir of eyes or mouth
_BREATH = 0.002  # in face sizes, so a third of a millimetre
_SURE_SIGNS, _SIGNS_APART_S = 2, 1.0  # a single sign may be a shadow that crossed a poster
_ALIVE_REST_S, _IDLE_REST_S = 3.0, 0.95  # between looks at a face that is surely alive, or idle
_NEWCOMER_S = 5.0
_STILL_AFTER_S = 1.4  # until then, a face is no likelier a picture than not
_REMEMBERED_AFTER_S = 3.0  # of stillness; a face that moves on sooner was no picture
_EVERY_FRAME_AFTER_S, _SEAT_REST_S = 10.0, 0.85  # until then, the glimpses show when to look
_KEPT_FOR_BLINKS = 2  # of the snapshots that are allowed
_MAX_STEP_S = 3.5
_KEPT_OUT_OF_VIEW_S = 10.0
_SAME_PLACE, _AT_SEAT = 0.5, 0.7  # in face sizes


class Watch:
    """One face, for as long as it stays where it is and turned the same way."""

    def __init__(self, frame: Frame, face: Face) -> None:
        self.in_view = True
        self.still_s = 0.0  # for how long it has been seen without a sign of life
        self.signs = 0
        self.bystander = False  # was in view beside a living learner
        self.displaced = False  # had the seat, and lost it for showing no life
        self.looked_s = self.seen_s = self._began_s = frame.time_s
        self._sign_s = -math.inf
        self._snapshot = Snapshot(frame.bgr, face)
        self.box = self._rested_at = self._snapshot.box
        self._sway: Sway | None = None

    @property
    def is_picture(self) -> bool:
        return self.still_s >= PICTURE_AFTER_S

    @property
    def is_alive(self) -> bool:
        return self.signs >= _SURE_SIGNS

    @property
    def is_suspect(self) -> bool:
        """Whether it has stayed for a while, and has never shown life."""
        return self.in_view and not self.signs and self.seen_s - self._began_s >= _STILL_AFTER_S

    @property
    def is_barred(self) -> bool:
        """Whether it needs a sign of life before it may have the seat."""
        return self.is_picture or (self.bystander and not self.signs)

    def carry_on(self, earlier: "Watch") -> None:
        """Takes over the signs of the same face, which has turned."""
        self.signs, self._sign_s = earlier.signs, earlier._sign_s

    def look(self, frame: Frame) -> None:
        """Compares the face with its snapshot, and counts a sign of life or the time without."""
        self.looked_s = frame.time_s
        likeness = self._snapshot.compare(frame.bgr)
        self.in_view = likeness is not Likeness.OTHER
        if not self.in_view:
            return
        self.box = self._snapshot.box
        step_s, self.seen_s = min(frame.time_s - self.seen_s, _MAX_STEP_S), frame.time_s
        if likeness is Likeness.STIRRED:
            if frame.time_s - self._sign_s >= _SIGNS_APART_S:
                self.signs, self._sign_s = self.signs + 1, frame.time_s
            self._snapshot.retake(frame.bgr)
        if likeness is Likeness.STIRRED or self._breathes(frame.time_s) or self._sways(frame):
            self.still_s, self._rested_at, self._sway = 0.0, self.box, None
        elif self._snapshot.would_show_blink:
            self.still_s += step_s
        if self.is_picture:
            self.signs, self.displaced = 0, False

    def _breathes(self, time_s: float) -> bool:
        """A poster on a shaking desk moves too, so this counts only after a sign of life."""
        lately_alive = self.signs > 0 and time_s - self._sign_s < BREATHING_COUNTS_S
        return lately_alive and self._rested_at.distance(self.box) > _BREATH

    def _sways(self, frame: Frame) -> bool:
        """Too faint to count as a sign, so it only puts off the verdict that this is a picture."""
        if not _LOOK_CLOSELY_AFTER_S < self.still_s < PICTURE_AFTER_S:
            return False
        self._sway = self._sway or Sway(frame.bgr, self.box)
        return self._sway.is_seen(frame.bgr, self.box)


class Watchlist:
    """`held` watches the face that has the seat, or is about to get it.

    A face that keeps moving is no picture, so it is looked at only as the allowance lets.
    """

    def __init__(self, allowance: Allowance) -> None:
        self._allowance = allowance
        self.held: Watch | None = None
        self._watches: list[Watch] = []

    @property
    def others(self) -> list[Watch]:
        """The other faces in view, the largest first."""
        others = [watch for watch in self._watches if watch.in_view and not self._at_seat(watch)]
        return sorted(others, key=lambda watch: -watch.box.side)

    def look(self, frame: Frame) -> bool:
        """Looks at the faces that are due. Returns whether a barred one has come to life."""
        seat_is_live, revived = bool(self.held and self.held.signs), False
        for watch in self._watches:
            if frame.time_s - watch.looked_s >= self._rest_s(watch, seat_is_live) and (
                self._affords(frame, watch)
            ):
                was_barred = watch.is_barred
                watch.look(frame)
                revived |= was_barred and not watch.is_barred
            # Half covered, a picture can pass for a new face. It is known again once it is clear.
            if watch.is_picture and watch.in_view and self._at_seat(watch, _SAME_PLACE):
                self.held = watch
        for watch in self.others if seat_is_live else ():
            watch.bystander = True
        self._watches = [watch for watch in self._watches if self._is_kept(watch, frame.time_s)]
        return revived

    def look_at_seat(self, frame: Frame) -> None:
        """Looks at the seat's face out of turn, as its eyes seem to have moved."""
        held = self.held
        if held is None or not held.in_view or held.looked_s >= frame.time_s:
            return
        if (held.still_s or not held.is_alive) and self._affords(frame, held, keep=0):
            held.look(frame)

    def _affords(self, frame: Frame, watch: Watch, keep: float = _KEPT_FOR_BLINKS) -> bool:
        """A face that may be a picture, or may have a claim to the seat, is always looked at."""
        beside = not self._at_seat(watch) and not watch.is_alive
        in_doubt = watch.in_view and (beside or watch.still_s >= _EVERY_FRAME_AFTER_S)
        return watch.is_picture or in_doubt or self._allowance.take(frame.time_s, keep)

    def at(self, frame: Frame, box: Region) -> Watch | None:
        """The watch on the face that is there now. Of several, the one that was still longest."""
        near = [watch for watch in self._watches if watch.box.distance(box) < _SAME_PLACE]
        for watch in near:
            if watch.looked_s < frame.time_s:
                watch.look(frame)
        return max((w for w in near if w.in_view), key=lambda watch: watch.still_s, default=None)

    def bars(self, frame: Frame, box: Region) -> bool:
        watch = self.at(frame, box)
        return watch is not None and watch.is_barred

    def watch(self, frame: Frame, face: Face) -> Watch:
        """The watch on that face, which begins now if there was none."""
        if watch := self.at(frame, face.box):
            return watch
        if len(self._watches) >= MAX_FACES:
            spare = (watch for watch in self._watches if watch is not self.held)
            self._watches.remove(min(spare, key=lambda watch: (watch.in_view, watch.box.side)))
        self._watches.append(Watch(frame, face))
        return self._watches[-1]

    def hold(self, frame: Frame, face: Face, *, followed: bool) -> None:
        """Takes the seat's face. `followed` means that it has been tracked since the last call."""
        earlier = self.held
        if followed and earlier and not self._needs_renewal(frame, earlier, face.box):
            return
        self.held = self.watch(frame, face)
        if followed and earlier and self.held is not earlier and not self.held.still_s:
            self.held.carry_on(earlier)

    def _needs_renewal(self, frame: Frame, held: Watch, box: Region) -> bool:
        """Whether to ask again which watch is on the face that is followed."""
        if held.in_view and held.box.distance(box) < _SAME_PLACE:
            return held.is_suspect and len(self._watches) > 1
        allowed = self._allowance.allows(frame.time_s)
        self._allowance.spend(frame.time_s, 2 * allowed)  # a new watch costs two looks
        return allowed

    def _at_seat(self, watch: Watch, within: float = _AT_SEAT) -> bool:
        held = self.held
        return watch is held or (held is not None and held.box.distance(watch.box) < within)

    def _rest_s(self, watch: Watch, seat_is_live: bool) -> float:
        """A blink may last one frame, so a face on which something depends gets every frame."""
        if not watch.in_view:
            usurped = watch.is_picture and not seat_is_live and self._at_seat(watch)
            return _IDLE_REST_S / 2 if usurped else _IDLE_REST_S
        if watch is self.held:
            lately_alive = watch.is_alive and watch.still_s < _LOOK_CLOSELY_AFTER_S
            if lately_alive:
                return _ALIVE_REST_S
            return _SEAT_REST_S if watch.still_s < _EVERY_FRAME_AFTER_S else 0.0
        idle = seat_is_live and watch.still_s > _NEWCOMER_S and not watch.displaced
        return _IDLE_REST_S if watch.is_alive or idle else 0.0

    def _is_kept(self, watch: Watch, time_s: float) -> bool:
        """A picture is remembered while someone stands before it."""
        if watch is self.held or watch.is_picture:
            return True
        may_be_picture = not watch.signs and watch.still_s >= _REMEMBERED_AFTER_S
        if self._at_seat(watch) and not may_be_picture:  # an earlier watch on the seat's face
            return False
        return watch.in_view or (may_be_picture and time_s - watch.seen_s < _KEPT_OUT_OF_VIEW_S)
