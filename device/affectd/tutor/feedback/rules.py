"""Feedback rules: from how a learner has seemed, and for how long, to what a tutor might do."""

import math
from collections import OrderedDict
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from affectd.common import resources, tomlfile
from affectd.protocol.commands import Outcome
from affectd.protocol.events import HOLDS_S, Emotion
from affectd.protocol.labels import Attention, Basis, State
from affectd.protocol.schema import Closed, Count, Id, Seconds, Share
from affectd.tutor.client.delivery import Delivery
from affectd.tutor.client.sequence import remember
from affectd.tutor.feedback.feelings import ReportedMood, is_new_report, mood_at, reported

DEFAULT_RULES = resources.FIRMWARE_CONFIG / "rules.toml"
_DOUBT_S = 15.0  # so much `unknown` interrupts a spell without ending it


class Kind(StrEnum):
    HINT = "hint"
    WORKED_EXAMPLE = "worked_example"
    ENCOURAGEMENT = "encouragement"
    EASIER_TASK = "easier_task"
    HARDER_TASK = "harder_task"
    BREAK = "break"
    CALMING_STIMULUS = "calming_stimulus"
    ACTIVATING_STIMULUS = "activating_stimulus"
    TELL_TEACHER = "tell_teacher"


class Tone(StrEnum):
    NEUTRAL = "neutral"
    WARM = "warm"
    CHEERFUL = "cheerful"
    CALM = "calm"
    CONCERNED = "concerned"


Message = Annotated[str, Meta(min_length=1, max_length=500, description="1 to 500 characters")]


class Rule(Closed, frozen=True):
    """One feedback rule. firmware_config/rules.toml explains each key."""

    state: Literal["interested", "neutral", "confused", "frustrated", "bored", "upset"]
    for_s: Seconds
    action: Kind
    message: Message
    tone: Tone = Tone.NEUTRAL
    min_confidence: Share = 0.5
    cooldown_s: Seconds = 300
    basis: tuple[Basis, ...] = ()
    tasks: tuple[Id, ...] = ()
    wrong_in_a_row: Count = 0
    right_in_a_row: Count = 0
    after: tuple[Id, ...] = ()
    translations: dict[Id, Message] = {}  # noqa: RUF012 (msgspec copies it)


class Rules(Closed, frozen=True):
    rules: dict[Id, Rule] = {}  # noqa: RUF012 (msgspec copies it)
    quiet_s: Seconds = 60
    quiet_tasks: tuple[Id, ...] = ()

    def __post_init__(self) -> None:
        for name, rule in self.rules.items():
            for other in rule.after:
                if other == name or getattr(self.rules.get(other), "state", "") != rule.state:
                    raise ValueError(
                        f"rules.{name}.after: {other} is no other rule for {rule.state}"
                    )


def load_rules(path: Path | None = None) -> Rules:
    return tomlfile.load(path or DEFAULT_RULES, Rules)


class Action(Closed, frozen=True):
    source: str
    subject: str
    lesson: str
    offset_s: float
    rule: str
    action: Kind
    message: str
    tone: Tone


def _condition(emotion: Emotion) -> str:
    """The `state` of the rules that are for this event. A sad learner is upset, and not bored."""
    if emotion.imagined:
        return State.UNKNOWN
    point = reported(emotion)
    return ReportedMood.UPSET if point and mood_at(point) is ReportedMood.UPSET else emotion.state


@dataclass(slots=True)
class _Spell:
    """A stretch of one state. Unlike `since_s`, it outlasts a renewed report or a short doubt."""

    state: str
    held_s: float = 0.0
    seen_s: float = -math.inf
    fired: set[str] = field(default_factory=set)


@dataclass(slots=True)
class _AdvisedLesson:
    spell: _Spell = field(default_factory=lambda: _Spell(State.UNKNOWN))
    last: Emotion | None = None
    task: str | None = None
    wrong: int = 0
    right: int = 0
    spoke_s: float = -math.inf
    fired_s: dict[str, float] = field(default_factory=dict)

    def follow(self, now: Emotion) -> None:
        last, spell, self.last = self.last, self.spell, now
        unbroken = last and now.seq == last.seq + 1 and now.offset_s - last.offset_s <= HOLDS_S
        if last and unbroken and _condition(last) == spell.state:
            spell.held_s, spell.seen_s = spell.held_s + now.offset_s - last.offset_s, now.offset_s
        if (state := _condition(now)) == State.UNKNOWN:
            return
        if is_new_report(last, now):  # it deserves an answer, however lately there was one
            self.fired_s.clear()
        if not unbroken or state != spell.state or now.offset_s - spell.seen_s > _DOUBT_S:
            paused = last and not unbroken and now.seq == last.seq + 1
            self.spell = _Spell(state, 0.0 if paused else now.since_s)
        self.spell.seen_s = now.offset_s

    def calls_for(self, name: str, rule: Rule, now: Emotion) -> bool:
        return (
            round(self.spell.held_s, 2) >= rule.for_s
            and now.confidence >= rule.min_confidence
            and now.offset_s - self.fired_s.get(name, -math.inf) >= rule.cooldown_s
            and (not rule.basis or now.basis in rule.basis)
            and (not rule.tasks or self.task in rule.tasks)
            and (not rule.after or not self.spell.fired.isdisjoint(rule.after))
            and self.wrong >= rule.wrong_in_a_row
            and self.right >= rule.right_in_a_row
        )


class Advisor:
    """Applies rules to any number of lessons. It keeps lesson time, and reads no clock."""

    def __init__(self, rules: Rules | None = None) -> None:
        self._rules = load_rules() if rules is None else rules
        self._by_state: dict[str, dict[str, Rule]] = {}
        for name, rule in self._rules.rules.items():
            self._by_state.setdefault(rule.state, {})[name] = rule
        self._lessons: OrderedDict[str, _AdvisedLesson] = OrderedDict()

    def _lesson(self, lesson_id: str) -> _AdvisedLesson:
        lesson = self._lessons.get(lesson_id) or _AdvisedLesson()
        remember(self._lessons, lesson_id, lesson)
        return lesson

    def task(self, lesson_id: str, outcome: str | None = None, kind: str | None = None) -> None:
        """Notes how an answer went, or what kind of task the learner is now on, or both."""
        lesson = self._lesson(lesson_id)
        lesson.task = kind or lesson.task
        if outcome == Outcome.SKIPPED:  # it is no answer, so it does not count as a wrong one
            lesson.right = 0
        elif outcome is not None:
            right = Outcome(outcome) is Outcome.RIGHT
            lesson.right, lesson.wrong = (lesson.right + 1, 0) if right else (0, lesson.wrong + 1)

    def translations(self, action: Action) -> dict[str, str]:
        """The action's message in other languages, by their codes."""
        return self._rules.rules[action.rule].translations

    def end(self, lesson_id: str) -> None:
        self._lessons.pop(lesson_id, None)

    def observe(self, delivery: Delivery) -> Action | None:
        """The action of the first rule that applies. Late events count toward durations only."""
        event, now = delivery.event, delivery.event.data
        lesson = self._lesson(now.lesson)
        if lesson.last and now.seq <= lesson.last.seq:
            return None
        lesson.follow(now)
        away = now.attention is Attention.ABSENT and now.basis is not Basis.SELF_REPORT
        if delivery.late or now.pretended or away or now.state is State.UNKNOWN:
            return None
        may_speak = (
            now.offset_s - lesson.spoke_s >= self._rules.quiet_s
            and lesson.task not in self._rules.quiet_tasks
        )
        for name, rule in self._by_state.get(lesson.spell.state, {}).items():
            to_learner = rule.action is not Kind.TELL_TEACHER
            if (may_speak or not to_learner) and lesson.calls_for(name, rule, now):
                lesson.fired_s[name] = now.offset_s
                lesson.spell.fired.add(name)
                lesson.spoke_s = now.offset_s if to_learner else lesson.spoke_s
                where = (event.source, event.subject, now.lesson, now.offset_s)
                return Action(*where, name, rule.action, rule.message, rule.tone)
        return None
