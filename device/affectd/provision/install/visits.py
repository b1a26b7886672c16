"""One step on the machines of the units that UNIT= names, or else on this machine."""

from pathlib import Path

from affectd.common.errors import InputError
from affectd.provision.install import batch, pilot_export, rollout
from affectd.provision.install.remote import LOCAL, Machine
from affectd.provision.site import steps
from affectd.provision.site.folder import Folder
from affectd.provision.site.roster import Fitting
from affectd.provision.site.site import Site

_EVEN_IF_REVOKED = ("logs", "doctor", "uninstall")


class Visit:
    """`typed` is the value of UNIT=. `units` is empty if it is 'failed', and none has."""

    def __init__(
        self, folder: Folder, step: str, typed: str | None, host: str | None, jobs: int
    ) -> None:
        if jobs < 1:
            raise InputError("JOBS: give the number of units to work on at once, from 1")
        self._folder, self._step, self._named, self._jobs = folder, step, bool(typed), jobs
        self.units = [Fitting("here", LOCAL)]
        if typed:
            self.units = Site.open(folder).chosen(typed, step, even_gone=step in _EVEN_IF_REVOKED)
        self._hosts = rollout.hosts_of(self.units, host) if self.units else {}

    def _on_each(self, act: batch.Act) -> None:
        notes = self._folder if self._named else None
        rollout.on_each(notes, self._step, self._hosts, act, self._jobs)

    def refresh_bundles(self) -> None:
        site = Site.open(self._folder)
        with self._folder.all_or_nothing():
            site.upgrade()
            steps.refresh(site, self.units)
            site.list_units()

    def install(self, wheel: Path) -> None:
        self._on_each(lambda machine, unit: rollout.install(machine, self._folder, unit, wheel))

    def keep_software(self, wheel: Path) -> None:
        Site.open(self._folder)  # refuses a folder that holds no site
        rollout.keep_software(self._folder, wheel, self._hosts)

    def uninstall(self, *, purge: bool) -> None:
        dry_run = self._folder.dry_run
        self._on_each(lambda machine, _: rollout.uninstall(machine, purge=purge, dry_run=dry_run))

    def doctor(self) -> None:
        if self._folder.dry_run:
            self._on_each(lambda m, _: m.say("would stop the services, and test each part"))
        else:
            self._on_each(lambda machine, _: rollout.doctor(machine))

    def aim(self) -> None:
        from affectd.provision.aim import aim_unit  # loads the vision libraries

        for unit, host in self._hosts.items():
            print(f"== {unit}", flush=True)
            aim_unit(Machine(host), self._folder, unit)

    def fetch_pilot(self, typed: Path | None) -> None:
        dry_run = self._folder.dry_run
        to = pilot_export.prepare_folder(typed, self._folder.root, dry_run=dry_run)
        self._on_each(lambda m, u: pilot_export.fetch_table(m, to / f"{u}.csv", dry_run=dry_run))

    def logs(self) -> None:
        self._on_each(lambda machine, _: rollout.logs(machine))
