"""A unit's health. It is retained by the broker, so it says nothing about a learner."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated

from msgspec import Meta

from affectd.protocol.labels import SensorKind
from affectd.protocol.schema import Closed, Count, Id, Moment, Rounded

SIMULATED_CARD = "simulated"  # the `card` of a unit that keeps nothing once it stops


class Phase(StrEnum):
    IDLE = "idle"
    RUNNING = "running"
    PAUSED = "paused"


class PausedBy(StrEnum):
    """Why a lesson's sensors are closed. The first two last until `resume`."""

    TUTOR = "tutor"
    EMPTY_SEAT = "empty_seat"
    BUTTON = "button"
    LEASE = "lease"
    NO_BROKER = "no_broker"
    TWIN = "twin"
    PANEL_FAULT = "panel_fault"


PauseReasons = Annotated[tuple[PausedBy, ...], Meta(max_length=len(PausedBy))]
Sensors = Annotated[tuple[SensorKind, ...], Meta(max_length=len(SensorKind))]
LeaseSeconds = Annotated[float, Meta(ge=0.5, le=20)]


class LessonTerms(Rounded, frozen=True):
    """The lesson that is on. `sensors` are those that it has open whenever it is not paused."""

    lesson: Id
    sensors: Sensors
    store: bool
    lease_s: LeaseSeconds | None = None
    pilot: bool = False


class PilotState(StrEnum):
    """Whether the unit keeps the cues' outputs, whenever its lesson is not paused."""

    OFF = "off"
    KEEPING = "keeping"
    UNSURE_WHO = "unsure_who"  # someone else may have sat down, so it waits for `resume`
    FAILED = "failed"


class SensorState(StrEnum):
    NOT_FITTED = "not_fitted"
    NOT_ALLOWED = "not_allowed"
    CLOSED = "closed"
    OPENING = "opening"
    OK = "ok"
    FAILED = "failed"


class Alert(StrEnum):
    CERTIFICATE_EXPIRING = "certificate_expiring"
    HOT = "hot"
    OUTBOX_IN_MEMORY = "outbox_in_memory"
    OUTBOX_REPLACED = "outbox_replaced"
    STORE_FAILED = "store_failed"
    PAUSED_BY_BUTTON = "paused_by_button"
    PANEL_FAULT = "panel_fault"
    TWIN = "twin"
    SHORT_OF_CPU = "short_of_cpu"


class Spared(StrEnum):
    """The work that a unit leaves out while it is short of CPU, in the order in which it goes."""

    HANDS = "hands"
    EYES = "eyes"  # the close looks at them
    FRAMES = "frames"  # every other one


Alerts = Annotated[tuple[Alert, ...], Meta(max_length=len(Alert))]
SparedWork = Annotated[tuple[Spared, ...], Meta(max_length=len(Spared))]


def raised(conditions: Mapping[Alert, object]) -> tuple[Alert, ...]:
    return tuple(alert for alert, holds in conditions.items() if holds)


class SensorHealth(Closed, frozen=True):
    state: SensorState
    dropped: Count = 0


class OutboxHealth(Closed, frozen=True):
    depth: Count
    dropped: Count


class Status(Rounded, frozen=True, omit_defaults=True):
    """`lesson` and `sensors` are left out while the sense service is down.

    `card` names the storage that holds the unit's files. `connection` is new with each connection
    to the broker, by which a unit tells its own status from a twin's. A unit that gives `lesson`
    but no `pilot` is too old for a pilot, and refuses the arguments that belong to one.
    """

    online: bool
    version: Id
    lesson: Phase | None = None
    sensors: dict[SensorKind, SensorHealth] | None = None
    temperature_c: Annotated[float, Meta(ge=-50, le=150)] | None = None
    outbox: OutboxHealth | None = None
    refused: Count | None = None
    certificate_expires: Moment | None = None
    alerts: Alerts = ()
    terms: LessonTerms | None = None
    paused_by: PauseReasons = ()
    button: bool = False
    card: Id | None = None
    connection: Id | None = None
    pilot: PilotState | None = None
    spared: SparedWork = ()

    @property
    def is_first_release(self) -> bool:
        """Such a unit refuses every command and argument that has been added since."""
        return self.card is None
