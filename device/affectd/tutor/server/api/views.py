"""What the pages are told."""

from typing import Any

from affectd.protocol.status import Alert, LessonTerms, Phase, PilotState
from affectd.tutor.feedback.feelings import quoted, reported
from affectd.tutor.server.live.classroom import Classroom
from affectd.tutor.server.live.lesson import LiveLesson
from affectd.tutor.server.live.site_units import SiteUnits
from affectd.tutor.server.storage.help_calls import Reason

_FEEDBACK_S = 120.0


def name_of(room: Classroom, subject: str) -> str:
    learner = room.school.learners.get(subject)
    return (learner and learner.name) or subject


def condition_of(room: Classroom, lesson: LiveLesson, connected: bool) -> dict[str, Any]:
    """Whether the lesson's sensors are open, as far as is known, and if not, why."""
    record, paused_by = lesson.record, room.paused_by(lesson)
    status = room.units.status(record.unit)
    phases = (
        ("twin", status and Alert.TWIN in status.alerts),
        ("pausing", lesson.pausing),
        ("paused", record.paused),
        ("offline", not connected or (status and not status.online)),
        ("down", status and status.lesson is None),
        (
            "paused",
            paused_by or (status and status.lesson is Phase.PAUSED and not status.paused_by),
        ),
    )
    phase = next((name for name, holds in phases if holds), "running")
    return {"phase": phase, "paused_by": sorted(paused_by), "own_pause": record.paused}


def _own_terms(room: Classroom, lesson: LiveLesson) -> tuple[LessonTerms | None, PilotState | None]:
    """What the unit says of this lesson's terms, and of the seconds that it keeps for a pilot."""
    status = room.units.status(lesson.record.unit)
    if status and status.terms and status.terms.lesson == lesson.record.id:
        return status.terms, status.pilot
    return None, None


def tile(
    room: Classroom, lesson: LiveLesson, now_s: float, connected: bool = True
) -> dict[str, Any]:
    """A learner at a glance. A fresh event gives `seems`, and their own report `says`."""
    record = lesson.record
    learner = room.school.learners.get(record.subject)
    view = {
        "unit": "/".join(record.unit),
        "lesson": record.id,
        "subject": record.subject,
        "name": name_of(room, record.subject),
        "group": learner.group if learner else "",
        **condition_of(room, lesson, connected),
        "store": record.store,
        "pilot": record.pilot,
        "senses": bool(record.sensors) or not record.ours,
        "need": bool(room.calls.reasons(record.id)),
        "missed": lesson.missed,
        "ribbon": lesson.ribbon,
    }
    if view["phase"] != "running":
        return view
    if record.pilot and _own_terms(room, lesson)[1] is PilotState.UNSURE_WHO:
        view["unsure_who"] = True
    if point := lesson.report_ahead(now_s):
        view["says"] = quoted(point)
    elif lesson.is_behind(now_s):
        view["phase"] = "behind"
    elif event := lesson.fresh(now_s):
        emotion = event.data
        if emotion.pretended:
            view["phase"] = "prompts" if emotion.imagined else "practice"
        elif point := reported(emotion):
            view["says"] = quoted(point)
        else:
            view["seems"] = {
                "state": emotion.state,
                "confidence": emotion.confidence,
                "minutes": int((emotion.since_s + now_s - lesson.heard_s) // 60),
                "basis": emotion.basis,
                "attention": emotion.attention,
            }
    return view


def calls(room: Classroom) -> list[dict[str, Any]]:
    """Who may need help, with raised hands first."""
    open_lessons, now_s = {each.record.id for each in room.lessons.values()}, room.date_s()
    return [
        {key: getattr(call, key) for key in ("id", "reason", "lesson", "subject", "message")}
        | {
            "unit": "/".join(call.unit),
            "name": name_of(room, call.subject),
            "waited_s": max(0, int(now_s - call.since_s)),
            "says": call.feeling and quoted(call.feeling),
            "ended": call.lesson not in open_lessons,
        }
        for call in room.calls.waiting()
    ]


def wait_s(room: Classroom) -> float:
    """How long a learner's page is kept waiting for news. A longer silence is a frozen server."""
    return 10.0 if room.crowded else 3.0


def for_learner(room: Classroom, lesson: LiveLesson, connected: bool) -> dict[str, Any]:
    record, now_s = lesson.record, room.clock()
    status, learner = room.units.status(record.unit), room.school.learners.get(record.subject)
    consented = learner.consent.sensors if learner and record.ours else record.sensors
    terms, pilot_state = _own_terms(room, lesson)
    condition = condition_of(room, lesson, connected)
    running, feedback = condition["phase"] == "running", None
    event = lesson.fresh(now_s) if running else None
    point = event and reported(event.data)
    if running and lesson.feedback and now_s - lesson.feedback[0] < _FEEDBACK_S:
        action = lesson.feedback[1]
        feedback = {key: getattr(action, key) for key in ("offset_s", "action", "message", "tone")}
        feedback["translations"] = room.advisor.translations(action)
    return {
        "version": lesson.version,
        "name": learner.name if learner else "",
        "subject": record.subject,
        "desk": record.unit.unit,
        "wait_s": wait_s(room),
        **condition,
        "button": room.units.has_button(record.unit),
        "out_of_reach": not (connected and room.units.online(record.unit)),
        "leased": bool(record.lease_s),
        "ours": record.ours,
        "store": record.store,
        "pilot": record.pilot or bool(terms and terms.pilot),
        "pilot_state": pilot_state,
        "consented": consented,
        "opened": record.sensors,
        "sensors": {k: v.state for k, v in ((status and status.sensors) or {}).items()},
        "alerts": status.alerts if status else (),
        "event": event,
        "says": point and quoted(point),
        "guessing": bool(consented) or not record.ours,
        # A unit of the first release, which takes no lease, cannot mark an answer as imagined.
        "prompts": record.store and bool(record.lease_s),
        "feedback": feedback,
        "hand": Reason.HAND in room.calls.reasons(record.id),
        "baseline": lesson.baseline,
        "personal": lesson.personal,
        "acting": lesson.acting,
    }


def units(room: Classroom, site: SiteUnits) -> list[dict[str, Any]]:
    """Every unit that was heard or issued, but for retired ones that no erasure waits for."""
    school, found = room.school, []
    seen = school.units | room.units.reports.keys()
    for unit in sorted(seen | site.expected()):
        listed = site.listed.get(unit)
        cards = school.erasures.cards.get(unit, ())
        erasing = any(school.erasures.owed(unit, card, 1) for card in cards)
        if erasing or unit not in school.retired:
            found.append(
                {
                    "unit": "/".join(unit),
                    "status": room.units.status(unit),
                    "seen": unit in seen,
                    "room": listed.room if listed else "",
                    "standing": listed.standing if listed else None,
                    "certificate_expires": listed.certificate_expires if listed else None,
                    "owed": ["end"] * (unit in school.endings) + ["forget"] * erasing,
                    "absent_cards": room.units.absent_cards(unit),
                }
            )
    return found
