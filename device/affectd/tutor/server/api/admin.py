"""What only an administrator can do: manage teachers, and read the record of access."""

import asyncio
import codecs
from collections import Counter
from collections.abc import AsyncIterator
from datetime import date, datetime
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import StreamingResponse

from affectd.common.errors import InputError
from affectd.protocol.schema import Closed
from affectd.tutor.server.api.access import Access, access_of
from affectd.tutor.server.api.gate import teacher_route
from affectd.tutor.server.api.login import Typed, hashed
from affectd.tutor.server.api.web import body, query
from affectd.tutor.server.hub import Hub
from affectd.tutor.server.live.messenger import RefusedError
from affectd.tutor.server.storage import audit, export
from affectd.tutor.server.storage.accounts import Teacher, plain_name
from affectd.tutor.server.storage.audit import AuditFilter
from affectd.tutor.server.storage.names import class_key
from affectd.tutor.server.storage.roster import Line, as_text

_COLUMNS = ("time", "teacher", "kind", "action", "classes", "detail", "learners", "pseudonyms")


class Rights(Closed, frozen=True):
    admin: bool = False
    every_class: bool = False
    classes: Annotated[tuple[Line, ...], Meta(max_length=500)] = ()
    email: Typed = ""
    observer: bool = False

    def of(self, name: str) -> Teacher:
        return Teacher(name, self.admin, self.every_class, self.classes, self.email, self.observer)


class TeacherForm(Rights, frozen=True, kw_only=True):
    """`was` is what the form showed, and is left out for a new teacher."""

    name: Typed
    password: Typed = ""
    was: Rights | None = None


class TeacherName(Closed, frozen=True):
    name: Typed


async def teachers(hub: Hub, _: Request) -> Any:
    """Lists the teachers, and the classes on the roster with their sizes."""
    groups = sorted(each.group for each in hub.school.learners.values())
    spelt = {class_key(group): group for group in reversed(groups)}
    return {
        "teachers": [
            each._asdict() | {"has_password": bool(hub.accounts.stored_password(each.name))}
            for each in hub.accounts.teachers()
        ],
        "sizes": list(Counter(spelt[class_key(group)] for group in groups).items()),
        "sign_in": hub.settings.sign_in is not None,
    }


async def save_teacher(hub: Hub, request: Request) -> None:
    form = await body(request, TeacherForm)
    name, password = (
        plain_name(form.name),
        await hashed(hub, form.password) if form.password else "",
    )
    access, store = access_of(request), hub.accounts
    if form.was is None:
        if not (password or (hub.settings.sign_in and form.email)):
            raise InputError(
                "give a password" + ", or an email address" * bool(hub.settings.sign_in)
            )
        store.add(form.of(name), password)
    elif form.was.of(name) != store.teacher(name):
        raise RefusedError("Someone has just changed this teacher. Close this, and open it again.")
    else:
        store.update(form.of(name))
        if password:
            store.set_password(name, password)
    access.trail.detail = store.teacher(name).summary + "; password set" * bool(password)


async def remove_teacher(hub: Hub, request: Request) -> None:
    name, access = plain_name((await body(request, TeacherName)).name), access_of(request)
    if name == access.teacher.name:
        raise RefusedError("You cannot remove yourself. Ask another administrator.")
    hub.accounts.remove(name)
    access.trail.detail = name


def _entries(hub: Hub, access: Access, choice: AuditFilter) -> list[dict[str, Any]]:
    """A page of the record. It names only the learners whom this administrator may see."""
    roster = hub.school.learners
    group = roster[choice.subject].group if choice.subject in roster else ""
    found = hub.audit.find(choice, group)
    for entry in found:
        seen = [roster[each] for each in entry["about"] if each in roster and access.sees(each)]
        entry["about"] = [{"subject": each.subject, "name": each.name} for each in seen]
    return found


async def record(hub: Hub, request: Request) -> Any:
    entries = _entries(hub, access_of(request), query(request, AuditFilter))
    return {
        "entries": entries,
        "teachers": hub.audit.teachers(),
        "page_size": audit.PAGE,
        "days": hub.settings.storage.audit_days,
    }


def _row(entry: dict[str, Any]) -> list[str]:
    when = datetime.fromtimestamp(entry["at_s"]).astimezone().isoformat(timespec="seconds")
    texts = (
        *(entry["teacher"], entry["kind"], entry["action"], ", ".join(entry["classes"])),
        *(entry["detail"], str(entry["count"]), " ".join(e["subject"] for e in entry["about"])),
    )
    return [when, *map(as_text, texts)]


async def download_record(hub: Hub, request: Request) -> Any:
    async def chunks(choice: AuditFilter) -> AsyncIterator[bytes]:
        yield codecs.BOM_UTF8 + export.lines([_COLUMNS]).encode()
        while entries := _entries(hub, access_of(request), choice):
            yield export.lines(map(_row, entries)).encode()
            choice = replace(choice, before=entries[-1]["entry"])
            await asyncio.sleep(0)  # live lessons go on meanwhile

    headers = {"Content-Disposition": f'attachment; filename="record-{date.today()}.csv"'}
    return StreamingResponse(chunks(query(request, AuditFilter)), 200, headers, "text/csv")


ROUTES = [
    teacher_route("GET", "teachers", teachers, admin=True, recorded=False),
    teacher_route("GET", "record", record, admin=True),
    teacher_route("GET", "record.csv", download_record, admin=True),
    teacher_route("POST", "save_teacher", save_teacher, admin=True),
    teacher_route("POST", "remove_teacher", remove_teacher, admin=True),
]
