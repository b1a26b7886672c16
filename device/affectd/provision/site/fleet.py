"""Asks the broker how the site's units are, and lists them for 'make status'."""

import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from affectd.common.errors import InputError
from affectd.protocol.status import Alert, PilotState, SensorState, Status
from affectd.provision.site.site import Site
from affectd.tutor import Client
from affectd.tutor.client.unit_list import ListedUnit
from affectd.unit.uplink.certificates import WARN_BEFORE

HEADINGS = ("unit", "room", "state", "version", "sensors", "heat", "certificate", "problems")
_QUIET_S, _LONGEST_S = 1.0, 5.0  # retained statuses come at once, but a large site is never quiet
_ROLL_CALL_S = 3.0  # on a cluster, the units themselves have to answer


def statuses(site: Site) -> dict[str, Status]:
    """Each unit's last status, as the broker retains it. A cluster has only those online."""
    path = site.folder.root / "tutor/tutor.toml"
    if not path.exists():
        raise InputError(f"{path}: write a tutor's login at your broker there")
    found = {}
    with Client.from_config(path, listen=False) as client:
        until_s = time.monotonic() + _LONGEST_S
        for address, status in client.statuses(_ROLL_CALL_S if site.membership else _QUIET_S):
            if time.monotonic() > until_s and address.unit in found:
                break
            found[address.unit] = status
    return found


def _problems(listed: ListedUnit | None, status: Status | None) -> Iterator[str]:
    if listed is None:
        yield "not on the roster"
    elif listed.standing != "active":
        if status and status.online:
            yield f"{listed.standing}, but connected: update the broker"
        return
    if status is None:
        yield "never seen"
    elif not status.online:
        yield "offline"
    else:
        if status.lesson is None:
            yield "sense service down"
        sensors = (status.sensors or {}).items()
        yield from (f"{kind} failed" for kind, each in sensors if each.state is SensorState.FAILED)
        if status.pilot is PilotState.FAILED:
            yield "cannot keep pilot data"
        yield from (a.replace("_", " ") for a in status.alerts if a is not Alert.PAUSED_BY_BUTTON)
    issued = listed and listed.certificate_expires
    if issued and issued < datetime.now(UTC) + WARN_BEFORE and not (status and status.online):
        yield "certificate expiring"


def row(unit: str, listed: ListedUnit | None, status: Status | None) -> tuple[str, ...]:
    """One cell for each of HEADINGS. The certificate is the unit's own word, or else the site's."""
    said = status or Status(False, "")
    state = (said.lesson or "online") if said.online else "offline" if status else "never seen"
    if listed and listed.standing != "active":
        state = listed.standing
    fitted = {k: v.state for k, v in (said.sensors or {}).items() if v.state != "not_fitted"}
    expires = said.certificate_expires or (listed and listed.certificate_expires)
    return (
        unit,
        listed.room if listed else "",
        f"{state}{', pilot' * bool(said.terms and said.terms.pilot)}",
        said.version,
        " ".join(f"{kind}:{health}" for kind, health in fitted.items()),
        "" if said.temperature_c is None else f"{said.temperature_c:.0f} °C",
        f"{expires:%F}" if expires else "",
        ", ".join(_problems(listed, status)),
    )


def rows(site: Site, heard: Mapping[str, Status], typed: str | None) -> list[tuple[str, ...]]:
    """The chosen units. By default: the whole roster, and any other unit that is connected."""
    listed = {each.unit: each for each in site.unit_list().units}
    units = {unit for unit, each in listed.items() if each.standing != "retired"}
    units |= {unit for unit, status in heard.items() if status.online}
    if typed:
        units = {each.unit for each in site.chosen(typed)}
    unheard = Status(False, "") if site.membership else None
    return [row(unit, listed.get(unit), heard.get(unit, unheard)) for unit in sorted(units)]


def as_table(found: list[tuple[str, ...]], headings: tuple[str, ...] = HEADINGS) -> str:
    lines = [[cell or "-" for cell in cells] for cells in (headings, *found)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, cells, widths)).rstrip() for cells in lines)
