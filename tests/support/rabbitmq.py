"""A district made by the real commands, with three RabbitMQ nodes on the files that they wrote."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import redirect_stdout
from pathlib import Path

from affectd.cli.main import main
from affectd.tutor.client.config import load_client_config
from support.mosquitto import free_port, listens
from support.programs import AFFECTD, Program, need

HOSTS = ("127.0.0.1", "127.0.0.2", "127.0.0.3")
# Three nodes share one machine, so none spins while it waits.
_MODEST = "+sbwt none +sbwtdcpu none +sbwtdio none +S {0}:{0} +SDcpu 1"


class Node:
    def __init__(self, written, home, port, epmd_port, schedulers):
        self.host, self.port, self.home, self._process = written.name, port, home, None
        shutil.copytree(written, home)
        for path in home.glob("*.conf*"):
            path.write_text(path.read_text().replace("/etc/rabbitmq", str(home)))
        (home / "erlang.cookie").rename(home / ".erlang.cookie")
        with (home / "rabbitmq.conf").open("a") as file:
            file.write(f"distribution.listener.interface = {self.host}\n")
        with (home / "rabbitmq-env.conf").open("a") as file:
            modest, local = (
                _MODEST.format(schedulers),
                "-kernel inet_dist_use_interface {127,0,0,1}",
            )
            file.write(f'SERVER_ADDITIONAL_ERL_ARGS="$SERVER_ADDITIONAL_ERL_ARGS {modest}"\n')
            file.write(
                f'RABBITMQ_CTL_ERL_ARGS="$RABBITMQ_CTL_ERL_ARGS {_MODEST.format(1)} {local}"\n'
            )
        # Past any wrapper, which would change the user or the home folder.
        self._scripts = Path(need("rabbitmq-server")).resolve().parent
        self.env = os.environ | {
            "PATH": f"{self._scripts}:{os.environ['PATH']}",
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "ERL_EPMD_PORT": str(epmd_port),
            "ERL_EPMD_ADDRESS": ",".join(HOSTS),
            "ERL_CRASH_DUMP_SECONDS": "0",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CONF_ENV_FILE": str(home / "rabbitmq-env.conf"),
            "RABBITMQ_CONFIG_FILE": str(home / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(home / "enabled_plugins"),
            "RABBITMQ_MNESIA_BASE": str(home / "data"),
            "RABBITMQ_LOG_BASE": str(home / "log"),
        }

    def start(self):
        # With this variable the script becomes the node, so that signals reach it.
        env = self.env | {"RUNNING_UNDER_SYSTEMD": "true"}
        self._process = Program(self._scripts / "rabbitmq-server", env=env, cwd=self.home)

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex((self.host, self.port)) == 0

    def wait(self):
        self._process.wait_until(lambda: "completed with" in self._process.output, 400)
        self._process.wait_until(self._listens)

    @property
    def pid(self):
        return self._process.pid

    def control(self, *words):
        """Runs rabbitmqctl, and returns the rows that it prints."""
        command = [self._scripts / "rabbitmqctl", "--silent", *words]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return [line.split("\t") for line in done.stdout.splitlines()]

    def freeze(self):
        """Like a cut cable or a power cut: the node says nothing, and closes no connection."""
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()


class District:
    """`sites` gives each site's name and its units' ids."""

    def __init__(self, folder, sites, schedulers=1):
        self.folder, self.port, self._epmd_port = folder, free_port(), free_port()
        place = ("--jurisdiction", "us-other", "--reviewed-on", "2027-01-01")
        for site in sites:
            self._quietly("site", site, "create", "--site", site, "--broker=localhost:8883", *place)
        cluster = ("--nodes", ",".join(HOSTS), "--port", self.port)
        folders = ",".join(str(folder / site) for site in sites)
        self._quietly("district", "district", *cluster, "--sites", folders)
        for site, units in sites.items():
            (roster := folder / f"{site}.csv").write_text("\n".join(["unit", *units]))
            self._quietly("site", site, "unit", "--roster", roster)
        self.nodes = [
            Node(folder / "district/nodes" / h, folder / h, self.port, self._epmd_port, schedulers)
            for h in HOSTS
        ]
        self._epmd = None

    def _quietly(self, command, folder, *words):
        with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
            assert main([command, "--folder", str(self.folder / folder), *map(str, words)]) == 0

    def do(self, command, folder, *words):
        """Runs a step as on the first node, where it finds rabbitmqctl."""
        words = [*AFFECTD, command, "--folder", self.folder / folder, *words]
        done = subprocess.run(words, env=self.nodes[0].env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def start(self):
        self._epmd = Program(need("epmd"), "-port", self._epmd_port, "-address", ",".join(HOSTS))
        self._epmd.wait_until(lambda: listens(self._epmd_port))  # or a node starts one, for good
        for node in self.nodes:
            node.start()
        for node in self.nodes:
            node.wait()
        self.do("district", "district", "--host", "local")

    def config(self, site, unit=None):
        return self.folder / site / (f"units/{unit}/unit.toml" if unit else "tutor/tutor.toml")

    def login(self, site, unit=None):
        return load_client_config(self.config(site, unit)).broker

    def close(self):
        for node in self.nodes:
            node.kill()
        if self._epmd:
            self._epmd.kill()
            self._epmd.wait()
