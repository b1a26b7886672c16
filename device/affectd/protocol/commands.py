"""What a tutor can ask of a unit, and the replies."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from affectd.protocol.census import Census
from affectd.protocol.events import Emotion, Pad
from affectd.protocol.labels import BaselineState, Cue, SensorKind, State
from affectd.protocol.pad import NamedEmotion
from affectd.protocol.schema import Closed, Id, Moment, Rounded, Seconds
from affectd.protocol.status import LeaseSeconds, PauseReasons, Sensors

MAX_COMMAND_BYTES = 4096
MAX_COMMANDS_PER_S = 10
MAX_COMMAND_AGE_S = 60
MAX_FORGOTTEN = 50  # so many of the longest pseudonyms fit in one command
NO_BROKER_S = 30.0  # sensors are closed by the time that a unit has had no broker for so long
EMPTY_SEAT_S = 30.0
LEASE_S, RENEW_EVERY_S = 18.0, 5.0  # with these, sensors are closed 20 s after the last renewal

Weight = Annotated[float, Meta(ge=0, le=2)]


class _Command(Closed, frozen=True, tag_field="type", omit_defaults=True):
    id: Id
    sent_at: Moment


class StartLesson(_Command, frozen=True, tag="lesson.start"):
    """`sensors` are those consented to; no other is opened.

    With `lease_s`, they are open only while `lesson.renew` keeps coming. The lesson ends after
    `minutes`, or at the unit's own limit. It first ends a lesson that is paused at an empty seat,
    or whose id is `replaces`. `pilot` is the consent for the unit to keep the cues' outputs.
    """

    subject: Id
    sensors: Sensors = ()
    store: bool = False
    weights: dict[Cue, Weight] = {}  # noqa: RUF012 (msgspec copies it)
    lease_s: LeaseSeconds | None = None
    minutes: Annotated[float, Meta(gt=0, le=1440)] | None = None
    replaces: Id | None = None
    pilot: bool = False


class Renew(_Command, frozen=True, tag="lesson.renew"):
    """Extends the lease to `offset_s` plus `lease_s`, on the lesson's own clock.

    `offset_s` is the latest that the unit has told, plus the time that has passed since. With
    `pause` it first pauses the lesson. It never resumes one. `paused_from_s` goes with `pause`:
    it is when the learner asked for the pause, and a pilot's seconds since then are erased.
    """

    lesson: Id
    offset_s: Seconds = 0
    pause: bool = False
    paused_from_s: Seconds | None = None


class EndLesson(_Command, frozen=True, tag="lesson.end"):
    """With `lesson`, ends only that one, so that a delayed command spares its successor."""

    lesson: Id | None = None


class Pause(_Command, frozen=True, tag="pause"):
    """Closes the sensors, and publishes no events until resumed. With `lesson`, only that one."""

    lesson: Id | None = None


class Resume(_Command, frozen=True, tag="resume"):
    """Ends a pause of the tutor's, or at an empty seat. With `lesson`, only in that one."""

    lesson: Id | None = None


class _AboutLearner(_Command, frozen=True, kw_only=True):
    lesson: Id | None = None  # any other lesson refuses it, so it cannot reach the next learner


class TakeBaseline(_AboutLearner, frozen=True, tag="baseline"):
    """The learner is about to sit calmly, face the screen, and say a few neutral sentences.

    The reply comes at once. With `check` nothing begins, and it tells how the last request went.
    """

    check: bool = False


Rating = Annotated[float, Meta(ge=1, le=9)]


class Manikin(Closed, frozen=True):
    """Self-Assessment Manikin ratings. 9 is the most pleased, aroused or in control."""

    pleasure: Rating
    arousal: Rating
    dominance: Rating


class SelfReport(_AboutLearner, frozen=True, tag="self_report"):
    """With `imagined`, the feeling answers a prompt and is not about the work. It trains the
    personal model like any other, and its events are marked.
    """

    manikin: Manikin | None = None
    pad: Pad | None = None
    emotion: str | None = None
    imagined: bool = False

    def __post_init__(self) -> None:
        if [self.manikin, self.pad, self.emotion].count(None) != 2:
            raise ValueError("give exactly one of manikin, pad and emotion")
        if self.emotion not in (None, State.NEUTRAL, *NamedEmotion):
            raise ValueError(f"emotion is neutral or one of {', '.join(NamedEmotion)}")


class Outcome(StrEnum):
    RIGHT = "right"
    WRONG = "wrong"
    HINT = "hint"
    SKIPPED = "skipped"


_ONE_LINE = r"^[^\x00-\x1f\x7f]*$(?!\n)"
Item = Annotated[
    str,
    Meta(
        min_length=1, max_length=200, pattern=_ONE_LINE, description="1 to 200 characters on a line"
    ),
]
Skill = Annotated[
    str,
    Meta(
        min_length=1, max_length=100, pattern=_ONE_LINE, description="1 to 100 characters on a line"
    ),
]


class TaskOutcome(_AboutLearner, frozen=True, tag="task_outcome"):
    """How a task went. `item` names the question, `skill` what it practises, and `kind` its sort.

    Those three are for the tutor's records. The unit neither uses, keeps nor repeats them.
    """

    outcome: Outcome
    time_on_task_s: Seconds | None = None
    item: Item | None = None
    skill: Skill | None = None
    kind: Id | None = None

    def simplified(self) -> "TaskOutcome":
        """The same for a unit of an older release: no task is named, and a skip is a hint."""
        outcome = Outcome.HINT if self.outcome is Outcome.SKIPPED else self.outcome
        return replace(self, outcome=outcome, item=None, skill=None, kind=None)


class AskEstimate(_AboutLearner, frozen=True, tag="estimate"):
    """Asks how the learner seems right now, and on what grounds."""


class PracticePrompt(_AboutLearner, frozen=True, tag="practice_prompt"):
    """The learner acts an emotion for this long; 0 ends the prompt. The unit is not told which."""

    seconds: Annotated[float, Meta(ge=0, le=60)] = 15


class Forget(_Command, frozen=True, tag="forget"):
    """Erases all that the unit holds about `subject` and `subjects`, and ends their lesson.

    With `card`, only the unit whose status names that card replies with success. With `census`,
    the reply also sums up whom else the unit holds anything about. With `only_pilot`, it erases
    only what was kept for a pilot, and ends only a lesson that keeps more of that.
    """

    subject: Id | None = None
    subjects: Annotated[tuple[Id, ...], Meta(max_length=MAX_FORGOTTEN)] = ()
    card: Id | None = None
    census: bool = False
    only_pilot: bool = False

    def __post_init__(self) -> None:
        if not self.named:
            raise ValueError("give subject or subjects")

    @property
    def named(self) -> frozenset[str]:
        return frozenset(filter(None, (self.subject, *self.subjects)))

    @property
    def everyone(self) -> frozenset[str]:
        """The learners of whom nothing at all may stay."""
        return frozenset() if self.only_pilot else self.named


SensingCommand = TakeBaseline | SelfReport | TaskOutcome | AskEstimate | PracticePrompt
Command = StartLesson | Renew | EndLesson | Pause | Resume | Forget | SensingCommand
NEVER_STALE = (EndLesson, Pause, Forget, Renew)  # coming late, none of these can open a sensor


def is_stop(command: Command) -> bool:
    """Whether it closes the sensors, and does nothing else that takes time."""
    return isinstance(command, EndLesson | Pause) or (isinstance(command, Renew) and command.pause)


class Error(StrEnum):
    MALFORMED = "malformed"
    TOO_LARGE = "too_large"
    RATE_LIMITED = "rate_limited"
    STALE = "stale"
    UNAVAILABLE = "unavailable"
    IN_LESSON = "in_lesson"
    NO_LESSON = "no_lesson"
    PAUSED = "paused"
    STORAGE_FAILED = "storage_failed"
    TWIN = "twin"
    OTHER_CARD = "other_card"


class Started(Closed, frozen=True, tag_field="type", tag="lesson"):
    """`sensors` are those that are consented to, fitted and lawful: the ones that open."""

    lesson: Id
    sensors: Sensors


class Renewed(Rounded, frozen=True, tag_field="type", tag="lease"):
    """`offset_s` is the lesson's clock as the unit replied."""

    offset_s: Seconds
    subject: Id
    paused_by: PauseReasons


class Nearby(Rounded, frozen=True):
    emotion: NamedEmotion
    distance: Annotated[float, Meta(ge=0, le=4)]


class Personal(StrEnum):
    OFF = "off"
    NEEDS_MORE_REPORTS = "needs_more_reports"
    VOTING = "voting"


class Understood(Closed, frozen=True, tag_field="type", tag="report"):
    """`helps_learning` is about the first of `nearest`."""

    state: State
    nearest: Annotated[tuple[Nearby, ...], Meta(max_length=5)]
    helps_learning: bool
    personal_model: Personal


class Standing(StrEnum):
    SUPPORTS = "supports"
    USABLE = "usable"  # but not in favour of the state
    POOR = "poor"
    MISSING = "missing"


class Estimate(Closed, frozen=True, tag_field="type", tag="estimate"):
    """`emotion` is what an event would say now; its seq is the one that the next event gets."""

    emotion: Emotion
    cues: dict[Cue, Standing]
    personal_model: Personal


class Baselines(Closed, frozen=True, tag_field="type", tag="baseline"):
    """Whether the baseline was taken, for each of the lesson's sensors."""

    sensors: dict[SensorKind, BaselineState]


Result = Started | Renewed | Baselines | Understood | Estimate | Census


class Reply(Closed, frozen=True, omit_defaults=True):
    """`id` is null when the command had none that could be read.

    `now` comes with the error `stale`. It is the unit's clock, by which to date another try.
    """

    id: Id | None
    ok: bool
    error: Error | None = None
    result: Result | None = None
    now: Moment | None = None


def reply_to(command_id: str | None, outcome: Result | Error | None) -> Reply:
    if isinstance(outcome, Error):
        return Reply(command_id, ok=False, error=outcome)
    return Reply(command_id, ok=True, result=outcome)
