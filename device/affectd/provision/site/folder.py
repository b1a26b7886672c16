"""The site's folder, written so that a step can be repeated, tried dry, or cut short."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import TypeVar

from affectd.common import tomlfile
from affectd.common.errors import InputError
from affectd.provision.install.system import replace_file
from affectd.provision.site.certificates import Identity

T = TypeVar("T")


class Folder:
    """Reads and writes a site's files. A dry run keeps its writes in memory instead."""

    def __init__(self, root: Path, dry_run: bool = False) -> None:
        self.root, self.dry_run = root, dry_run
        self.changed: dict[str, bytes | None] = {}
        self._unsaved: dict[str, bytes | None] = {}
        self._waiting = False

    def read(self, name: str) -> bytes | None:
        if name in self._unsaved:
            return self._unsaved[name]
        path = self.root / name
        return path.read_bytes() if path.exists() else None

    def load(self, name: str, kind: type[T]) -> T:
        """Reads and validates a TOML file."""
        if content := self._unsaved.get(name):
            return tomlfile.parse(content.decode("utf-8-sig"), self.root / name, kind)
        return tomlfile.load(self.root / name, kind)

    def identity(self, stem: str) -> Identity | None:
        """Reads STEM.pem and STEM.key."""
        certificate, key = (self.read(f"{stem}.{kind}") for kind in ("pem", "key"))
        try:
            return Identity.load(certificate, key) if certificate and key else None
        except ValueError as error:
            raise InputError(f"{self.root / stem}.pem or .key is damaged") from error

    def keep(self, stem: str, identity: Identity) -> Identity:
        self.write(f"{stem}.key", identity.key_pem)
        self.write(f"{stem}.pem", identity.certificate_pem)
        return identity

    def write(self, name: str, content: bytes | str) -> None:
        """Replaces a file in one step. Only its owner can read it, since it may be a key."""
        self._change(name, content.encode() if isinstance(content, str) else content)

    def remove(self, name: str) -> None:
        self._change(name, None)

    def _change(self, name: str, content: bytes | None) -> None:
        if self.read(name) != content:
            self.changed[name] = self._unsaved[name] = content
            if content is None and not (self.root / name).exists():  # it was never written
                del self.changed[name], self._unsaved[name]
            self._save()

    def _save(self) -> None:
        if self.dry_run or self._waiting:
            return
        for name, content in self._unsaved.items():
            if content is None:
                (self.root / name).unlink(missing_ok=True)
            else:
                self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
                replace_file(self.root / name, content, 0o600)
        self._unsaved = {}

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Holds the writes back until the block ends, so that an error in it changes nothing."""
        before = self._waiting, dict(self._unsaved), dict(self.changed)
        self._waiting = True
        try:
            yield
        except BaseException:
            self._waiting, self._unsaved, self.changed = before
            raise
        self._waiting = before[0]
        self._save()

    def names(self, pattern: str) -> list[str]:
        found = {str(path.relative_to(self.root)) for path in self.root.glob(pattern)}
        depth = pattern.count("/")
        found |= {n for n in self._unsaved if n.count("/") == depth and PurePath(n).match(pattern)}
        return sorted(name for name in found if self._unsaved.get(name, b"") is not None)
