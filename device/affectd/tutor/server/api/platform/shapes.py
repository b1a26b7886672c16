"""What the API takes and gives. The OpenAPI file is made from these types."""

from typing import Annotated, Literal

from msgspec import Meta

from affectd.protocol.events import Event
from affectd.protocol.labels import SensorKind
from affectd.protocol.schema import Closed, Id
from affectd.protocol.status import PausedBy
from affectd.tutor.feedback.feelings import ReportedMood
from affectd.tutor.server.live.feed import EndCause
from affectd.tutor.server.storage.roster import CONSENTS, Consent, Desk, Line

MAX_ROSTER_ROWS = 2000
ConsentName = Literal[CONSENTS]  # type: ignore[valid-type]


class LessonRequest(Closed, frozen=True):
    """Without `desk`, it is the learner's usual one. Without `minutes`, the unit's limit holds."""

    subject: Id
    desk: Desk | None = None
    minutes: Annotated[float, Meta(gt=0, le=720)] | None = None


class OpenLesson(Closed, frozen=True):
    """`sensors` and `store` follow from the learner's consent. `latest` is null unless it is fresh.

    `panel` is the link to the learner's page. `stream_token` opens the stream of this one lesson.
    Only the program that started the lesson gets those two.
    """

    lesson: Id
    subject: Id
    desk: str
    phase: Literal["running", "pausing", "paused", "offline", "down", "twin"]
    paused_by: list[PausedBy]
    sensors: tuple[SensorKind, ...]
    store: bool
    latest: Event | None
    panel: str | None
    stream_token: str | None


class ClosedLesson(Closed, frozen=True):
    lesson: Id
    phase: Literal["ended"]
    cause: EndCause


class OpenLessons(Closed, frozen=True):
    lessons: list[OpenLesson]


class TaskReceipt(Closed, frozen=True):
    """The unit has taken the outcome. `stored` says whether the tutor keeps it after the lesson."""

    lesson: Id
    stored: bool


class ReportReceipt(Closed, frozen=True):
    """What kind of feeling it was. For `upset` and `frustrated`, the teacher has been called."""

    lesson: Id
    mood: ReportedMood


class DeskView(Closed, frozen=True):
    """`lesson` is null unless the desk is busy with one of the token's classes."""

    desk: str
    room: str
    online: bool
    busy: bool
    lesson: Id | None


class DeskViews(Closed, frozen=True):
    desks: list[DeskView]


class EnrolledLearner(Closed, frozen=True, rename={"group": "class"}):
    subject: Id
    school_id: str
    group: str
    desk: str
    consent: Consent


class EnrolledLearners(Closed, frozen=True):
    learners: list[EnrolledLearner]


class RosterRow(Closed, frozen=True, rename={"group": "class"}):
    """A learner to add or change. What is left out stays as it is.

    `new` says that this is not the namesake whom an earlier reply named.
    """

    subject: Id | None = None
    school_id: Line = ""
    name: Line = ""
    group: Line | None = None
    desk: Desk | None = None
    consent: dict[ConsentName, bool] = {}  # noqa: RUF012 (msgspec copies it)
    new: bool = False

    def __post_init__(self) -> None:
        if not (self.subject or self.name.strip()):
            raise ValueError("give a subject or a name")


class RosterRequest(Closed, frozen=True):
    """With `dry_run`, nothing is saved. Learners who are not listed are left as they are."""

    learners: Annotated[
        list[RosterRow],
        Meta(
            max_length=MAX_ROSTER_ROWS, description=f"a list of up to {MAX_ROSTER_ROWS:,} learners"
        ),
    ]
    dry_run: bool = False


class RowResult(Closed, frozen=True):
    """What became of a row. `maybe` lists the namesakes that it may be about.

    `withheld` lists the consents that it gave in vain, as they had been withdrawn.
    """

    result: Literal["added", "changed", "unchanged", "skipped"]
    subject: Id | None
    reason: str | None
    maybe: list[Id]
    withheld: list[str]


class RosterResults(Closed, frozen=True):
    """One result for each row, in the same order."""

    learners: list[RowResult]


class StreamChoice(Closed, frozen=True):
    lesson: Id | None = None


class Gap(Closed, frozen=True):
    """Some messages are gone: the server has restarted, or they were too old or were erased."""

    cause: Literal["restart", "dropped"]
