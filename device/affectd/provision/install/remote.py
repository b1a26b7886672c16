"""Runs things as root on a unit or a server: this machine, or one that is reached over SSH."""

import os
import shlex
import subprocess
import tarfile
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from affectd.common.errors import AffectdError

LOCAL = "local"
_AS_ROOT = 'if [ "$(id -u)" = 0 ]; then exec "$@"; else exec sudo {options}"$@"; fi'
_TIMEOUTS = ("-o", "ConnectTimeout=15", "-o", "ServerAliveInterval=30")


class Machine:
    """`host` is an SSH login, or LOCAL or empty. $SSH replaces ssh.

    With `say`, nothing is asked at the terminal, and each line of output goes to `say` instead.
    """

    def __init__(self, host: str, say: Callable[[str], None] | None = None) -> None:
        self.host, self._say = "" if host == LOCAL else host, say
        self.name = self.host or "this machine"

    def say(self, line: str) -> None:
        if self._say:
            self._say(line)
        else:
            print(line, flush=True)

    def _command(self, *words: str, terminal: bool = False) -> list[str]:
        if not self.host:
            return list(words)
        ssh = [*shlex.split(os.environ.get("SSH") or "ssh"), *_TIMEOUTS]
        how = ["-o", "BatchMode=yes"] if self._say else ["-t"] * (terminal and os.isatty(0))
        return [*ssh, *how, self.host, shlex.join(words)]

    def run(
        self,
        *words: str,
        stdin: IO[bytes] | None = None,
        stdout: IO[bytes] | None = None,
        terminal: bool = False,
    ) -> None:
        """Runs a command as the login's own user."""
        command = self._command(*words, terminal=terminal)
        source = stdin or (None if terminal and not self._say else subprocess.DEVNULL)
        if self._say:
            errors = subprocess.PIPE if stdout else subprocess.STDOUT
            with subprocess.Popen(
                command, stdin=source, stdout=stdout or subprocess.PIPE, stderr=errors
            ) as process:
                for line in process.stdout or process.stderr or ():
                    self._say(line.decode(errors="replace").rstrip())
            status = process.returncode
        else:
            status = subprocess.call(command, stdin=source, stdout=stdout)
        if status:
            raise AffectdError(f"{self.name}: failed; the lines above say why")

    def output(self, *words: str, stdin: IO[bytes] | None = None) -> bytes:
        with tempfile.TemporaryFile() as file:
            self.run(*words, stdin=stdin, stdout=file)
            file.seek(0)
            return file.read()

    def as_root(self, *words: str) -> None:
        """Runs a command as root, in a terminal so that sudo can ask for a password."""
        script = _AS_ROOT.format(options="-n " if self._say else "")
        self.run("sh", "-c", script, "sh", *words, terminal=True)

    @contextmanager
    def temporary_copy(self, paths: Mapping[str, Path], under: str = "/var/tmp") -> Iterator[str]:
        """Copies the paths, under those names, into a private folder that is removed afterwards."""
        unpack = f'folder=$(mktemp -d -p {under}) && tar -xmof - -C "$folder" && echo "$folder"'
        with tempfile.TemporaryFile() as packed:
            with tarfile.open(fileobj=packed, mode="w") as archive:
                for name, path in paths.items():
                    archive.add(path, name)
            packed.seek(0)
            printed = self.output("sh", "-c", unpack, stdin=packed)
        folder = printed.splitlines()[-1].decode()  # a login script may have printed before it
        try:
            yield folder
        finally:
            with suppress(AffectdError):
                self.run("rm", "-rf", "--", folder)

    def fetch(self, folder: str, into: Path) -> None:
        """Copies what a folder there holds into a folder here."""
        with tempfile.TemporaryFile() as packed:
            pack = ("tar", "-cf", "-", "--exclude=lock", "--exclude=partial", "-C", folder, ".")
            self.run(*pack, stdout=packed)
            packed.seek(0)
            into.mkdir(exist_ok=True)
            Machine(LOCAL).run("tar", "-xof", "-", "-C", str(into), stdin=packed)
