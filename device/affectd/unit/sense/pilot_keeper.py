"""Chooses which seconds of one lesson go to the pilot store, and gathers them into blocks."""

import math
import time
from collections.abc import Callable

from affectd.commanding.permit import Permit
from affectd.cues.measures import MEASURES
from affectd.protocol.labels import Attention
from affectd.protocol.status import PilotState
from affectd.unit.engine.engine import Engine
from affectd.unit.engine.seconds import Second, second_of
from affectd.unit.sense.pilot_records import PilotRecords

BLOCK_S = 60  # one write to the card for so many seconds, which is all that a power cut can lose
# The place, size and shape of a face are close to landmarks, and no state table needs them.
_NEVER_KEPT = {"lesson", *(name for name in MEASURES if not name.startswith("sign_"))}


class PilotKeeper:
    """Exists only in a lesson with consent to a pilot.

    Once someone else may have sat down, it keeps nothing until the next `resume`. That is after
    the seat was seen to empty or to be taken anew, and after a pause too long to vouch for.
    """

    def __init__(
        self,
        subject: str,
        lesson: str,
        permit: Permit,
        engine: Engine,
        records: PilotRecords,
        clock: Callable[[], float],
    ) -> None:
        self._subject, self._lesson, self._permit = subject, lesson, permit
        self._engine, self._records, self._clock = engine, records, clock
        self._block: list[Second] = []
        self._paused = True
        self._seated: int | None = None  # the number of resumes when the learner was last seen
        self._newcomers = 0
        self._doubted: int | None = None  # the number of resumes when the last doubt arose
        self._last_s, self._report_owed = 0.0, False
        self._cut_s: float | None = None
        engine.on_second = lambda _: self._take(second_of(engine))

    @property
    def state(self) -> PilotState:
        if self._lesson in self._records.failed_lessons:
            return PilotState.FAILED
        unsure = self._doubted == self._permit.resumes
        return PilotState.UNSURE_WHO if unsure else PilotState.KEEPING

    def apply(self, *, paused: bool, seat_may_have_changed: bool) -> None:
        if (from_s := self._permit.paused_from_s) is not None and from_s != self._cut_s:
            self._cut_s = from_s  # the news of a Pause may come late
            self._block = [each for each in self._block if each["offset_s"] <= from_s]
            self._records.cut(self._lesson, from_s)
        if paused and not self._paused:
            self._finish_block()
        self._paused = paused
        if paused and seat_may_have_changed:
            self._doubt()

    def note_report(self) -> None:
        self._report_owed = True

    def close(self) -> None:
        """Ends the keeping. The engine then holds no cycle, so its baselines go with the lesson."""
        self._finish_block()
        self._engine.on_second = None

    def _finish_block(self) -> None:
        """Writes what has gathered. A report of the last moment counts for the second under way."""
        if self._report_owed:
            second = second_of(self._engine)
            whole_s = math.floor(second["offset_s"]) + 1
            early_s = whole_s - second["offset_s"]
            spans = (name for name in second if name.endswith("_s"))  # ages, and the offset itself
            later = {name: round(second[name] + early_s, 2) for name in spans}
            self._take(second | later | {"seq": whole_s - 1})
        self._paused = True
        self._write()

    def _doubt(self) -> None:
        self._doubted = self._permit.resumes

    def _take(self, second: Second) -> None:
        self._report_owed = False
        absent = second["attention"] == Attention.ABSENT
        known, self._newcomers = self._newcomers, self._engine.perception.newcomers
        # After a start or a resume, whoever is seen first is the learner.
        if (absent or self._newcomers > known) and self._seated == self._permit.resumes:
            self._doubt()
        if absent or self._paused or self.state is not PilotState.KEEPING:
            return
        if second["attention"] != Attention.UNKNOWN:
            self._seated = self._permit.resumes
        if second["offset_s"] > self._last_s:
            self._last_s = second["offset_s"]
            self._block.append({k: value for k, value in second.items() if k not in _NEVER_KEPT})
        if self._block and self._last_s - self._block[0]["offset_s"] >= BLOCK_S - 1:
            self._write()

    def _write(self) -> None:
        if self._block:
            origin_s = time.time() - (self._clock() - self._permit.origin_s)
            self._records.keep(self._subject, self._lesson, origin_s, self._block)
            self._block = []
