"""Follows the one learner from frame to frame, running as few models as it can."""

from dataclasses import dataclass

from affectd.common.samples import Frame
from affectd.cues.camera.budget import Budget
from affectd.cues.camera.face.continuity import is_cut, seat_glance
from affectd.cues.camera.face.finder import FaceFinder, desk_windows, is_centred
from affectd.cues.camera.face.glimpse import GlimpseReader
from affectd.cues.camera.face.hidden import HeadSearch
from affectd.cues.camera.face.life import Watch, Watchlist
from affectd.cues.camera.face.mesh import Face
from affectd.cues.camera.face.motion import Change, Motion
from affectd.cues.camera.face.rivals import better_placed, is_distant, more_alive
from affectd.cues.camera.face.seat import SETTLE_S, Occupancy, Seat
from affectd.cues.camera.face.sighting import Sighting
from affectd.cues.camera.vision.pacing import Pace, changed_share, glance
from affectd.cues.camera.vision.region import Picture, Region

MAX_GAP_S = 5.0  # after longer without a frame, anyone could be sitting there
_AGREEING, _SAME_FACE = 0.2, 0.7  # in face sizes, between the track and the detector
_SAME_SIZE = 0.3
_NEW_SCENE_SHARE = 0.75
_KEPT_FOR_JOLTS = 3  # of the fits that are allowed


@dataclass(slots=True, repr=False)
class _Track:
    """`bgr` and `face` are from the last frame that was clear."""

    motion: Motion
    bgr: Picture
    face: Face
    jolted: bool = False


class Tracker:
    """`seat` says whether the learner is there. One tracker serves one lesson."""

    def __init__(self, min_face_share: float) -> None:
        self.seat, self.budget = Seat(), Budget()
        self._min_face_share = min_face_share
        self._finder, self._glimpses = FaceFinder(), GlimpseReader()
        self.heads = HeadSearch(self.budget.heads)
        self._faces = Watchlist(self.budget.snapshots)
        self._track: _Track | None = None
        self._previous: tuple[float, tuple[int, ...]] | None = None
        self._scene: Picture | None = None
        self._searches = self._quiet_searches = 0
        self._fit_pace = Pace(SETTLE_S, 1.2)
        self._search_pace = Pace(0.4, 2.0)
        self._audit_pace = Pace(1.0, 4.0)
        self._has_rival = self._in_doubt = False
        self._jaw = 0.0

    def follow(self, frame: Frame) -> Sighting | None:
        """The learner's face in this frame, if it is seen. No other face is ever returned."""
        self._check_continuity(frame)
        self._check_life(frame)
        track = self._track
        sighting = (track and self._follow_track(frame, track)) or self._search(frame, track)
        hidden = self.seat.occupancy is Occupancy.HIDDEN
        if hidden and self.heads.has_left(frame, self.seat, self._faces):
            self.seat.vacate()
        if self.seat.occupancy is Occupancy.EMPTY:
            self._faces.held = None
        return sighting if self.seat.occupancy is Occupancy.SEEN else None

    def _check_life(self, frame: Frame) -> None:
        """Takes the seat from a picture, and gives it to a living face if there is one."""
        if self._faces.look(frame):
            self._search_afresh()
        held = self._faces.held
        if held and (heir := more_alive(frame, self._faces)):
            self._hand_over(frame, heir)
            held.displaced = not held.signs
        elif held and held.is_picture:
            self._start_over()

    def _hand_over(self, frame: Frame, heir: Watch) -> Sighting | None:
        self._start_over()
        heir.displaced = False
        face = self._finder.follow(frame.bgr, heir.box)
        return self._keep(frame, face, Change()) if face else None

    def _start_over(self) -> None:
        self.seat.forget()
        self._track = self._faces.held = self._scene = None
        self._has_rival = False
        self._search_afresh()

    def _search_afresh(self) -> None:
        self._searches = self._quiet_searches = 0
        self._search_pace.hurry()

    def _check_continuity(self, frame: Frame) -> None:
        if self._previous:
            time_s, shape = self._previous
            if shape != frame.bgr.shape or frame.time_s - time_s > MAX_GAP_S:
                self._start_over()
        self._previous = (frame.time_s, frame.bgr.shape)

    def _follow_track(self, frame: Frame, track: _Track) -> Sighting | None:
        motion, change = track.motion, track.motion.follow(frame)
        self._jaw += change.jaw_dropped
        if (change.blinked or change.glanced) and not change.jolted:
            self._faces.look_at_seat(frame)
        if change.jolted and not track.jolted:  # most jolts are only a hand, or a quick turn
            track.jolted = motion.is_lost or self._is_cut(frame.bgr, track, motion.face)
        change.renewed |= self.seat.occupancy is Occupancy.HIDDEN
        if change.renewed and self._fit_is_due(frame.time_s, track):
            return self._refit(frame, track, change)
        if change.renewed and not track.jolted:
            track.bgr, track.face = frame.bgr, motion.face
        return Sighting(track.face, motion, change, self._jaw, is_clear=not track.jolted)

    def _refit(self, frame: Frame, track: _Track, change: Change) -> Sighting | None:
        box = track.motion.face.box
        was_seen = self.seat.occupancy is Occupancy.SEEN
        face = self._finder.follow(frame.bgr, box)
        self.budget.fits.spend(frame.time_s, 2 if face and not is_centred(box, face) else 1)
        # Before the audit, whose correction of a track would itself look like a cut.
        if face and track.jolted and self._is_cut(frame.bgr, track, face):
            self.seat.vacate()
            face = None
        self._in_doubt |= track.jolted
        if face and self._audit_is_due(frame.time_s):
            face = self._audited(frame, face)
            had_rival, rival = self._has_rival, better_placed(frame, self._faces, face.box)
            self._has_rival = rival is not None
            if had_rival and rival:
                return self._hand_over(frame, rival)
        if face is None or not self._admits(frame, face.box):
            if was_seen:  # a face that never holds must not set off a search on every frame
                self._search_pace.hurry()
                self._remember_scene(track.bgr)
            self.seat.miss()
            self._drop_track()
            return None
        return self._keep(frame, face, change)

    def _fit_is_due(self, time_s: float, track: _Track) -> bool:
        fits, occupancy = self.budget.fits, self.seat.occupancy
        if (
            occupancy is Occupancy.HIDDEN
            or (track.jolted and fits.allows(time_s))
            or (track.motion.wants_fit and fits.allows(time_s, _KEPT_FOR_JOLTS))
        ):
            self._fit_pace.hurry()
        return self._fit_pace.take(time_s, occupancy is not Occupancy.SEEN)

    def _audit_is_due(self, time_s: float) -> bool:
        """Who has the seat may depend on it, and then it cannot wait for its allowance."""
        contested = self._has_rival or self._may_be_picture
        soon = contested or (self._in_doubt and self.budget.audits.allows(time_s))
        if not self._audit_pace.take(time_s, soon):
            return False
        self.budget.audits.spend(time_s)
        self._in_doubt = False
        return True

    def _remember_scene(self, bgr: Picture) -> None:
        """Keeps how the room and the seat looked with the learner in it."""
        self._scene = glance(bgr, Region.whole(bgr))
        if self.seat.place:
            self.heads.seat_view, self.heads.found = seat_glance(bgr, self.seat.place), None

    @property
    def _may_be_picture(self) -> bool:
        held = self._faces.held
        return held is not None and held.is_suspect

    def _audited(self, frame: Frame, face: Face) -> Face:
        """Checks the track against the detector, and starts to watch the other faces in view.

        After a jolt the landmarks can settle on half a face and stay there.
        """
        whole, middle = desk_windows(frame.bgr)
        boxes = self._finder.boxes(frame.bgr, whole)
        smaller = self._finder.boxes(frame.bgr, middle) if self._may_be_picture else []
        for other in boxes + smaller:
            apart = face.box.distance(other) > _SAME_FACE
            if apart and self._is_near_enough(frame, other) and not self._faces.at(frame, other):
                self._watch(frame, self._finder.confirm(frame.bgr, other))
        box = min(boxes, key=face.box.distance, default=None)
        if box is None or face.box.distance(box) > _SAME_FACE or face.box.is_near(box, _AGREEING):
            return face
        return self._finder.confirm(frame.bgr, box) or face

    def _watch(self, frame: Frame, face: Face | None) -> None:
        if face and self._is_near_enough(frame, face.box):
            self._faces.watch(frame, face)

    def _is_cut(self, bgr: Picture, before: _Track, face: Face) -> bool:
        place = self.seat.place
        return place is not None and is_cut((before.bgr, before.face), (bgr, face), place)

    def _search(self, frame: Frame, just_lost: _Track | None) -> Sighting | None:
        if not (self._search_pace.due(frame.time_s) and self.budget.searches.allows(frame.time_s)):
            return None
        windows = desk_windows(frame.bgr)
        self._watch_scene(glance(frame.bgr, windows[0]))
        if not self._search_pace.take(frame.time_s, self._quiet_searches < len(windows)):
            return None
        self.budget.searches.spend(frame.time_s)
        window = windows[self._searches % len(windows)]
        self._searches += 1
        self._quiet_searches += 1
        face = self._first_admitted(frame, window)
        if face is None:
            return None
        resized = self.seat.place and not self.seat.place.is_as_large(face.box, _SAME_SIZE)
        if resized or (just_lost and self._is_cut(frame.bgr, just_lost, face)):
            self.seat.vacate()
        return self._keep(frame, face, Change())

    def _first_admitted(self, frame: Frame, window: Region) -> Face | None:
        for box in self._finder.boxes(frame.bgr, window):
            face = None if self._faces.bars(frame, box) else self._finder.confirm(frame.bgr, box)
            if face and self._admits(frame, face.box) and not self._faces.bars(frame, face.box):
                return face
            if self._faces.held and not self._faces.held.signs:
                self._watch(frame, face)
        return None

    def _watch_scene(self, scene: Picture) -> None:
        if self._scene is not None:
            if changed_share(self._scene, scene, levels=25) > _NEW_SCENE_SHARE:
                self.seat.forget()
            if changed_share(self._scene, scene, levels=12) > 0.01:
                self._quiet_searches = 0
        self._scene = scene

    def _is_near_enough(self, frame: Frame, box: Region) -> bool:
        return bool(box.side >= self._min_face_share * min(frame.bgr.shape[:2]))

    def _admits(self, frame: Frame, box: Region) -> bool:
        return self._is_near_enough(frame, box) and self.seat.admits(frame.time_s, box)

    def _keep(self, frame: Frame, face: Face, change: Change) -> Sighting:
        self.seat.see(frame.time_s, face.box, is_distant(frame, face.box))
        self._faces.hold(frame, face, followed=self._track is not None)
        self._fit_pace.ran(frame.time_s)
        motion = Motion(frame, face, self._glimpses, self._track.motion if self._track else None)
        self._track = _Track(motion, frame.bgr, face)
        return Sighting(face, motion, change, self._jaw)

    def _drop_track(self) -> None:
        self._track = None
        self._searches = self._quiet_searches = 0
