"""Reads the rows of a roster file, as a school's records system or a teacher has saved it."""

import re
from collections.abc import Iterator, Mapping
from typing import BinaryIO, NamedTuple

from affectd.common import tables
from affectd.common.sheets import MAX_COLUMNS, Row, TableError
from affectd.common.tables import FORMULA_STARTS
from affectd.protocol.schema import ID_PATTERN, ID_RULE
from affectd.tutor.server.storage import roster
from affectd.tutor.server.storage.names import class_key, id_key, ordered_name

_PEOPLE = ("student", "pupil", "learner")


def _consent(*names: str) -> tuple[str, ...]:
    forms = ("{}consent", "consent{}", "consentto{}", "consentfor{}", "{}")
    return tuple(form.format(name) for form in forms for name in names)


# 'History', 'Subject' and 'Headset' are left out: in a school's file they mean something else.
COLUMNS = {
    "name": (
        *("name", "fullname", *(f"{each}name" for each in _PEOPLE)),
        *("firstname", "forename", "givenname", *_PEOPLE),
    ),
    "surname": ("lastname", "surname", "familyname"),
    "school_id": (
        *(each + kind for kind in ("id", "number", "no") for each in _PEOPLE),
        *("sisuserid", "sisid", "sourcedid", "upn", "admissionnumber", "admissionno"),
        *("schoolid", "id"),
    ),
    "subject": ("pseudonym",),
    "group": ("class", "group", "form", "section", "homeroom", "tutorgroup", "reggroup", "reg"),
    "desk": ("desk", "usualdesk", "unit", "seat"),
    "camera": _consent("camera"),
    "microphone": _consent("microphone", "mic"),
    "eeg": _consent("eeg", "eegheadset"),
    "store": _consent("keephistory", "store"),
    "pilot": _consent(tables.letters(roster.PILOT_HEADING)),
    "role": ("role",),
}
_ANSWERS = dict.fromkeys(("yes", "y", "true", "1", "1.0", "✓", "✔"), True) | dict.fromkeys(
    ("no", "n", "false", "0", "0.0", "-", ""), False
)
_ADULT = re.compile(
    r"teacher|admin|aide|guardian|parent|proctor|relative|staff|instructor|observer|^ta$"
)
_NO_NAME = re.compile(
    r"^(grand |sub)?totals?\b|^(average|printed|exported|generated)\b|^points possible$|^#|:"
    r"|^\W+$"
    rf"|^(test student|student, test)$|^\d+ ({'|'.join(_PEOPLE)}|row|record)"
)
_SHOWN = 40  # letters of a cell, in a message


class ListedLearner(NamedTuple):
    """A row. `group` and `desk` are None, and a consent is missing, if it has no such column.

    `skip` says why the row is not a learner's, if it is not.
    """

    line: int
    name: str
    subject: str = ""
    school_id: str = ""
    group: str | None = None
    desk: str | None = None
    consent: Mapping[str, bool] = {}
    skip: str = ""


class RosterColumn(NamedTuple):
    """`use` is a key of COLUMNS, or empty for a column that is ignored."""

    heading: str
    example: str
    use: str


def _typed(cell: str) -> str:
    guarded = cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS)
    return " ".join(cell[guarded:].split())


def _full_name(name: str, surname: str) -> str:
    """Joins a name and a surname, unless the name already holds it."""
    whole = name.endswith(f" {surname}") or name.startswith(f"{surname},")
    return name if whole else f"{name} {surname}".strip()


def _short(cell: str) -> str:
    text = " ".join(cell.split())
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}…"


class RosterFile:
    """`uses` says what each column holds. Without it, the headings tell."""

    def __init__(
        self,
        file: BinaryIO,
        uses: list[str] | None = None,
        sheet: str = "",
        header_line: int | None = None,
    ) -> None:
        self.table = tables.find_table(file, COLUMNS, ["name"], sheet, header_line)
        self._told = uses is not None
        chosen = {use: at for at, use in enumerate(uses or ()) if use in COLUMNS}
        self._places = chosen if self._told else self.table.places
        self._examples: dict[int, str] = {}

    @property
    def columns(self) -> list[RosterColumn]:
        """Their examples come from the rows that have been read."""
        headings = dict(enumerate(self.table.headings[:MAX_COLUMNS]))
        uses = {at: use for use, at in self._places.items()}
        return [
            RosterColumn(_short(headings.get(at, "")), self._examples.get(at, ""), uses.get(at, ""))
            for at in range(max([*headings, *self._examples], default=-1) + 1)
        ]

    def entries(self, group: str = "") -> list[ListedLearner]:
        """`group` is the class of the rows that name none."""
        rows = list(self._filled_rows())
        if rows and not self._places.keys() & {"name", "surname", "subject"}:
            raise TableError("no column is known to hold the names; choose it below")
        self._refuse_twin_consents()
        found: list[ListedLearner] = []
        firsts: dict[object, ListedLearner] = {}
        for row in rows:
            entry = self._entry(row, group)
            named = ordered_name(entry.name), class_key(entry.group or "")
            identity = entry.subject.lower() or (id_key(entry.school_id) or named,)
            first = entry if entry.skip else firsts.setdefault(identity, entry)
            if first is not entry:
                # A timetable's export has a row for each of a learner's subjects.
                if first[1:] != entry[1:] or not (entry.subject or entry.school_id):
                    raise twice(entry, first)
                entry = entry._replace(skip=f"It repeats line {first.line}.")
            found.append(entry)
        if not firsts:
            raise TableError("the file lists no learner")
        return found

    def _filled_rows(self) -> Iterator[Row]:
        rows = (row for row in self.table.rows if any(map(str.strip, row[1])))
        for count, (line, cells) in enumerate(rows):
            if count >= 2 * roster.MAX_LEARNERS:
                raise TableError(f"the file has over {count:,} rows")
            for at, cell in enumerate(cells[:MAX_COLUMNS]):
                if cell and at not in self._examples and cell.strip():
                    self._examples[at] = _short(cell)
            yield line, cells

    def _refuse_twin_consents(self) -> None:
        """'Camera 2026' beside 'Camera 2027' is for the teacher to decide."""
        for key in () if self._told else roster.CONSENTS:
            twins = [each for each in self.table.headings if tables.letters(each) in COLUMNS[key]]
            if len(twins) > 1:
                self._places = {use: at for use, at in self._places.items() if use != key}
                both = " and ".join(f"“{_short(each)}”" for each in twins[:2])
                raise TableError(f"{both} could be the same consent; choose one of them below")

    def _heading(self, key: str) -> str:
        at, headings = self._places[key], self.table.headings
        return _short("".join(headings[at : at + 1])) or f"column {at + 1}"

    def _why_no_learner(self, name: str, cells: Mapping[str, str]) -> str:
        if _ADULT.search(role := cells.get("role", "").lower()):
            return f"Their role is {_short(role)}."
        if all(_short(cell) == self._heading(key) for key, cell in cells.items()):
            return "It repeats the headings."
        if not cells.get("subject") and _NO_NAME.search(name.lower()):
            return "This is not a learner\u2019s name."
        return ""

    def _entry(self, row: Row, group: str) -> ListedLearner:
        line, width = row[0], len(self.table.headings)
        cells = {k: _typed(cell) for k, cell in tables.cells_by_column(row, self._places).items()}
        name = _full_name(cells.get("name", ""), cells.get("surname", ""))
        subject, desk = cells.get("subject", ""), cells.get("desk")
        if skip := self._why_no_learner(name, cells):
            return ListedLearner(line, _short(name), skip=skip)
        if width and not self.table.sheet and any(map(str.strip, row[1][width:])):
            cause = "it has more cells than there are headings, so they may have slipped"
            raise TableError(f'{cause}; put a cell that holds a comma in "quotes"', line)
        if not (subject or name):
            raise TableError("the name is empty", line)
        for key, cell in (cells | {"name": name}).items():
            if not re.fullmatch(roster.LINE_PATTERN, cell) or len(cell) > roster.LONGEST_LINE:
                self._refuse(line, key, cell, f"is not up to {roster.LONGEST_LINE} plain letters")
            if key in roster.CONSENTS and cell.lower() not in _ANSWERS:
                self._refuse(line, key, cell, "is unclear; write yes or no")
        if subject and not re.fullmatch(ID_PATTERN, subject):
            self._refuse(line, "subject", subject, f"is not {ID_RULE}")
        if desk and not re.fullmatch(roster.DESK_PATTERN, desk):
            self._refuse(line, "desk", desk, "is not the name of a unit, such as desk-07")
        consent = {key: _ANSWERS[cells[key].lower()] for key in roster.CONSENTS if key in cells}
        own = cells.get("group")
        return ListedLearner(
            line, name, subject, cells.get("school_id", ""), own or group or own, desk, consent
        )

    def _refuse(self, line: int, key: str, cell: str, fault: str) -> None:
        under = f" under “{self._heading(key)}”" if key in self._places else ""
        raise TableError(f"“{_short(cell)}”{under} {fault}", line)


def twice(entry: ListedLearner, first: ListedLearner) -> TableError:
    return TableError(
        f"{entry.name or entry.subject} is there twice, also on line {first.line}. "
        "If these are two learners, give each their own school ID or pseudonym",
        entry.line,
    )
