"""Splits a pilot's lessons by the school's own columns, so that no result is one child's."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from affectd.common import tables
from affectd.common.errors import InputError
from affectd.common.sheets import TableError
from affectd.scoring.metrics import Array
from affectd.study.label_map import folded, plain
from affectd.study.observers.headed import COLUMNS
from affectd.study.recorded import RecordedLesson

MIN_LEARNERS = 5
OTHERS = "all others"
_WHOSE = {"subject": (*COLUMNS["subject"], "pseudonym", "id"), "lesson": COLUMNS["lesson"]}


class Split(NamedTuple):
    """For each group, which lessons are in it. Without groups, `withheld` says why."""

    column: str
    groups: dict[str, Array]
    withheld: str = ""


def with_groups(lessons: Sequence[RecordedLesson], path: Path) -> list[RecordedLesson]:
    """Adds the columns of a file that has a row for each learner, or for each of their lessons."""
    tables.require_small(path)
    found: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    with path.open("rb") as file, tables.naming(path):
        table = tables.find_table(file, _WHOSE, ["subject"])
        others = {
            " ".join(heading.split()): at
            for at, heading in enumerate(table.headings)
            if heading.strip() and at not in table.places.values()
        }
        if "subject" not in table.places or not others:
            raise TableError("no header row with the column subject and a group's column")
        tables.note_other_sheets(path, table)
        for row in table.rows:
            whose = tables.cells_by_column(row, table.places)
            groups = {k: v for k, v in tables.cells_by_column(row, others).items() if v}
            if groups and not whose["subject"]:
                raise TableError("the subject is empty; fill it in on every row", row[0])
            lesson = folded(whose.get("lesson", "")).removeprefix(tables.LESSON_PREFIX)
            own = found[folded(whose["subject"]), lesson]
            for name, value in groups.items():
                if plain(own.setdefault(name, value)) != plain(value):
                    raise TableError(f"{whose['subject']} has another {name} above", row[0])
    added = [
        found[folded(each.subject), ""] | found[folded(each.subject), folded(each.lesson)]
        for each in lessons
    ]
    if not any(added):
        raise InputError(f"{path}: its subjects are none of the lessons' learners")
    return [
        replace(each, groups={**each.groups, **own})
        for each, own in zip(lessons, added, strict=True)
    ]


def _large_groups(values: Sequence[str], subjects: Array) -> dict[str, Array]:
    """Pools the small groups. The pool must be large too, or the total would give it away."""
    spelt = {plain(value): value for value in reversed(values) if plain(value) != OTHERS}
    keys = np.array([plain(value) for value in values])

    def size(lessons: Array) -> int:
        return len(set(subjects[lessons]))

    groups = {spelt[key]: keys == key for key in sorted(spelt) if key}
    groups = {name: own for name, own in groups.items() if size(own) >= MIN_LEARNERS}
    rest = ~np.any([np.zeros(len(values), bool), *groups.values()], axis=0)
    if groups and 0 < size(rest) < MIN_LEARNERS:
        rest |= groups.pop(min(groups, key=lambda name: size(groups[name])))
    return groups | {OTHERS: rest} if groups and rest.any() else groups


def _singles_out(groups: Sequence[Array], subjects: Array) -> bool:
    """Whether some sum and difference of these groups leaves the lessons of one learner alone."""
    basis, sizes, _ = np.linalg.svd(np.array(groups, float).T, full_matrices=False)
    basis = basis[:, sizes > 1e-9]
    return any(np.linalg.norm(basis[subjects == one], 2) > 1 - 1e-9 for one in set(subjects))


def splits(lessons: Sequence[RecordedLesson], columns: Sequence[str] = ()) -> Iterator[Split]:
    """Splits the lessons by each of these columns, or else by all that they have."""
    subjects = np.array([each.subject for each in lessons])
    known = {plain(name): name for each in lessons for name in each.groups}
    rows: list[Mapping[str, str]] = [{plain(k): v for k, v in e.groups.items()} for e in lessons]
    shown = [np.ones(len(lessons), bool)]
    for key in dict.fromkeys(map(plain, columns or known)):
        if key not in known:
            choice = f"there is {', '.join(known.values())}" if known else "give --groups"
            raise InputError(f"--by {key}: no lesson with labels has that column; {choice}")
        values = [row.get(key, "") for row in rows]
        groups = _large_groups(values, subjects)
        if len(set(map(plain, values))) == 1:
            yield Split(known[key], {}, "it is the same for all")
        elif len(groups) < 2:
            yield Split(known[key], {}, f"it has no two groups of {MIN_LEARNERS} learners")
        elif _singles_out([*shown, *groups.values()], subjects):
            yield Split(known[key], {}, "with the groups above, it would single out a learner")
        else:
            shown += groups.values()
            yield Split(known[key], groups)
