"""The steps of 'make replace' and 'make retire': a desk gets a new card or Pi, or is given up."""

import logging
import tomllib
from collections.abc import Sequence

from affectd.common.errors import AffectdError, InputError
from affectd.provision.install import rollout, system
from affectd.provision.install.remote import LOCAL, Machine
from affectd.provision.site import fleet
from affectd.provision.site.roster import Fitting
from affectd.provision.site.site import Site

log = logging.getLogger(__name__)


def _cards(site: Site) -> dict[str, str]:
    """The card that each unit had when it last spoke. One of release 0.1.0 has the name ''."""
    try:
        return {unit: status.card or "" for unit, status in fleet.statuses(site).items()}
    except AffectdError as error:
        log.warning("%s; so retire the wiped card on the tutor's Units page", error)
        return {}


def _note_wiped(site: Site, units: Sequence[Fitting]) -> None:
    """Lets the tutor's erasures stop waiting for these units' last cards."""
    cards = _cards(site) if units else {}
    for each in units:
        if each.unit in cards:
            site.records.add_wiped_card(each.unit, cards[each.unit])
        elif site.membership:
            log.warning("%s is offline, so retire its card on the tutor's Units page", each.unit)


def replace(site: Site, units: Sequence[Fitting], *, wiped: bool) -> None:
    """Revokes the units' keys, and issues new ones. Everything else about them stays."""
    if lost := [each.unit for each in units if each.unit in site.records.undescribed()]:
        raise InputError(f"{lost[0]}: its description is lost; 'make unit' describes it again")
    if site.settings.existing:
        raise InputError(
            "this site has no authority: change the unit's password on your broker, "
            f"and run 'make unit UNIT={units[0].unit}'"
        )
    with site.folder.all_or_nothing():
        for each in units:
            site.revoke(each)
            site.issue(each)
        _note_wiped(site, units if wiped else ())


def advice_after_replacing(unit: Fitting, *, wiped: bool) -> list[str]:
    name, lines = unit.unit, []
    if unit.host not in ("", LOCAL):
        lines.append(f"ssh-keygen -R {unit.host.rpartition('@')[2]}, as its SSH key will be new")
    lines.append(f"make card UNIT={name} BOOT=..., or make provision UNIT={name}")
    if unit.camera != "none":
        lines.append(f"make aim UNIT={name}")
    if not wiped:
        lines.append("wipe or destroy the old card; then choose Retire old card on the Units page")
    return lines


def _wipe(site: Site, unit: Fitting) -> bool:
    """Removes affectd and its data, if the unit can be reached and is the one that we mean."""
    machine, dry_run = Machine(unit.host), site.folder.dry_run
    try:
        settings = tomllib.loads(machine.output("cat", f"{system.CONFIG}/unit.toml").decode())
        found = settings.get("unit", {})
        if (found.get("site"), found.get("id")) != (site.settings.name, unit.unit):
            log.warning("%s is now %s, so it is left alone", machine.name, found.get("id"))
            return False
        rollout.uninstall(machine, purge=True, dry_run=dry_run)
    except (AffectdError, ValueError):
        return False
    return True


def retire(site: Site, units: Sequence[Fitting], *, wiped: bool) -> list[str]:
    """Wipes the units that it can reach, and takes all off the roster. Returns the unwiped."""
    gone = site.records.gone()
    before = [e for e in units if gone.get(e.unit) == "retired" and site.records.is_wiped(e.unit)]
    left = [each for each in units if each not in before]
    clean = [each for each in left if wiped or (each.host and _wipe(site, each))]
    with site.folder.all_or_nothing():
        _note_wiped(site, clean)
        for each in left:
            site.revoke(each, "retired")
            site.records.note_wiped(each.unit, each in clean)
    if site.settings.existing:
        log.warning("remove the login of %s on your broker", ", ".join(e.unit for e in units))
    return [each.unit for each in left if each not in clean]
