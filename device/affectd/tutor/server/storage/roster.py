"""Learners and their consent."""

import secrets
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, tzinfo
from typing import Annotated

from msgspec import Meta
from msgspec.structs import astuple, replace

from affectd.common.tables import FORMULA_STARTS
from affectd.protocol.labels import SensorKind
from affectd.protocol.schema import Closed, Id
from affectd.tutor.server.storage.names import class_key

MAX_LEARNERS = 10_000
LONGEST_LINE = 80
DETAILS = {"name": "name", "group": "class", "desk": "desk", "school_id": "school ID"}
LINE_PATTERN = r"^[^\x00-\x1f]*$(?!\n)"
DESK_PATTERN = r"^([\w.-]{1,64}(/[\w.-]{1,64})?)?$(?!\n)"
Line = Annotated[
    str, Meta(pattern=LINE_PATTERN, max_length=LONGEST_LINE, description="up to 80 plain letters")
]
Desk = Annotated[str, Meta(pattern=DESK_PATTERN, description="the name of a unit, such as desk-07")]


class Consent(Closed, frozen=True):
    """`pilot` lets a unit keep the cues' outputs, and lets observers note what they see."""

    camera: bool = False
    microphone: bool = False
    eeg: bool = False
    store: bool = False
    pilot: bool = False

    @property
    def sensors(self) -> tuple[SensorKind, ...]:
        return tuple(kind for kind in SensorKind if getattr(self, kind))

    def covers(self, sensors: Iterable[SensorKind], store: bool, pilot: bool = False) -> bool:
        return set(sensors) <= set(self.sensors) and store <= self.store and pilot <= self.pilot


CONSENTS = Consent.__struct_fields__
PILOT_HEADING = "affectd pilot"  # a school's own 'Pilot' or 'Research' column means something else


class Learner(Closed, frozen=True):
    """One row of the roster. Units and event exports get only `subject`, the pseudonym.

    `withdrawn` names each consent that was ever taken back. `former_names` are keyed hashes.
    """

    subject: Id
    name: Line = ""
    group: Line = ""
    desk: Desk = ""
    consent: Consent = Consent()
    recorded_by: str = ""
    recorded_s: float = 0
    school_id: Line = ""
    withdrawn: tuple[str, ...] = ()
    former_names: tuple[str, ...] = ()


def new_pseudonym() -> str:
    """Makes up a pseudonym, which no spreadsheet can take for a number or a date."""
    return f"p-{secrets.token_hex(5)}"


def as_text(cell: str) -> str:
    """Keeps a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(FORMULA_STARTS) else cell


def with_usual_spelling(learners: list[Learner], known: Mapping[str, Learner]) -> list[Learner]:
    """Spells each one's class as the others in it do, so that '9d' joins '9D'."""
    saved = {each.subject for each in learners}
    groups = [each.group for each in known.values() if each.subject not in saved]
    usual: dict[str, str] = {}
    spelling = {
        group: usual.setdefault(class_key(group), group)
        for group in dict.fromkeys(groups + [each.group for each in learners])
    }
    return [replace(each, group=spelling[each.group]) for each in learners]


def roster_rows(learners: Iterable[Learner], zone: tzinfo | None = None) -> Iterator[list[str]]:
    """The roster as rows of a table, which can be loaded again."""
    yield [
        "name",
        "pseudonym",
        "class",
        "desk",
        *(name for name in CONSENTS if name != "pilot"),
        "recorded by",
        "recorded on",
        "school ID",
        PILOT_HEADING,
    ]
    for each in learners:
        *answers, pilot = ("yes" if given else "no" for given in astuple(each.consent))
        recorded = each.recorded_by, f"{datetime.fromtimestamp(each.recorded_s, zone):%Y-%m-%d}"
        cells = each.name, each.subject, each.group, each.desk, *answers, *recorded, each.school_id
        yield [as_text(cell) for cell in (*cells, pilot)]
