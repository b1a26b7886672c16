"""Picks the command, imports only its module, and turns failures into one line."""

import argparse
import importlib
import logging
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from affectd.common.errors import AffectdError, InputError
from affectd.common.resources import IS_LIGHT, NEEDS_WHOLE

# A command's module is named after its words, and has configure(parser) and run(args).
COMMANDS = {
    "analyze": "analyse recordings: the events that a unit would publish, or a table of seconds",
    "fit": "fit a state table to a school's own labels",
    "replay": "play a recording through the real services to a broker",
    "watch": "print every unit's emotion events",
    "run": "start both services in this terminal",
    "sense": "the service that has the sensors, and no network",
    "uplink": "the service that has the network, and no sensors",
    "send": "send a command to a unit, and print its reply",
    "tutor": "the reference tutoring server, with pages for learners and teachers",
    "teachers": "add, list or remove the teachers who may log in to the tutor",
    "tokens": "add, list or remove the tokens with which programs call the tutor's HTTP API",
    "rules": "check feedback rules, and try them on a saved event log",
    "forward": "send events or xAPI statements to a learning record store",
    "simulate": "drive a synthetic fleet, for load tests and tutor development",
    "inspect face": "show what the camera cues make of pictures",
    "inspect voice": "show what the voice cue makes of sound clips",
    "inspect eeg": "show what the EEG cue makes of a recording",
    "evaluate camera": "score the camera cues on public corpora",
    "evaluate voice": "score the voice cue on public corpora",
    "evaluate eeg": "score the EEG cue on public corpora",
    "evaluate fusion": "score the fusion rules on public corpora",
    "evaluate personal": "score personal models on public corpora",
    "evaluate fit": "score the fitting of state tables, with actors standing in for learners",
    "evaluate pilot": "score a school's events against self-reports or raters",
    "learners list": "list whom this unit's store knows",
    "learners export": "print all that this unit stores about a learner",
    "learners table": "write what this unit has kept for a pilot, as a table of seconds",
    "doctor": "test each part of this unit, and say how to fix it",
    "aim": "help to aim this unit's camera, and save its [desk] settings",
    "bench": "measure what each cue costs on this machine",
    "site": "provision a site and its units; the Makefile calls this",
    "app": "issue, list, renew or revoke an MQTT application's keys; the Makefile calls this",
    "card": "prepare a unit's SD card; the Makefile calls this",
    "server": "set up a site's server, back it up or restore it; the Makefile calls this",
    "district": "set up a cluster of brokers for several sites; the Makefile calls this",
    "snapshot": "save the tutor's files while it runs, or restore them; 'make backup' calls this",
    "config check": "validate a configuration file",
    "config template": "print the commented default configuration",
}
_LIGHT_COMMANDS = ("watch", "send", "rules", "forward", "simulate")
_EXTRAS = {
    "pyarrow": "tables",
    "sklearn": "evaluate",
    "scipy": "evaluate",
    "opensmile": "peers",
    "pyrage": "site",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see '{self.prog} --help')")


def _overview(names: Sequence[str]) -> str:
    here = [name for name in names if name in _LIGHT_COMMANDS or not IS_LIGHT]
    rows = "".join(f"\n  {name:<19}{COMMANDS[name]}" for name in here)
    rows += f"\n\nEvery other command {NEEDS_WHOLE}." * IS_LIGHT
    return f"usage: affectd COMMAND [--help] ...\n\ncommands:{rows}"


def _dispatch(words: list[str]) -> None:
    group = [name for name in COMMANDS if name.split()[:1] == words[:1]]
    if IS_LIGHT and group and words[0] not in _LIGHT_COMMANDS:
        raise AffectdError(f"'{words[0]}' {NEEDS_WHOLE}")
    for name, summary in COMMANDS.items():
        if words[: len(name.split())] == name.split():
            module = importlib.import_module(f"affectd.cli.{name.replace(' ', '.')}")
            parser = _Parser(prog=f"affectd {name}", description=summary, allow_abbrev=False)
            module.configure(parser)
            module.run(parser.parse_intermixed_args(words[len(name.split()) :]))
            return
    if words == ["--version"]:
        from affectd import __version__

        print(f"affectd {__version__}{'+tutor' * IS_LIGHT}")
    elif not words or words[-1] in ("-h", "--help"):
        print(_overview(group or list(COMMANDS)))
    elif group:
        raise InputError(f"choose one of: {', '.join(group)}")
    else:
        raise InputError(f"no command '{words[0]}' (see 'affectd --help')")


def main(argv: Sequence[str] | None = None) -> int:
    # The matrices here are small: a BLAS thread pool would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    # Read as OpenCV loads. It then refuses a huge picture from its header, before decoding it.
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(120 * 10**6))
    logging.basicConfig(format="affectd: %(message)s", level=logging.WARNING)
    logging.getLogger("affectd").setLevel(logging.INFO)
    try:
        _dispatch(list(sys.argv[1:] if argv is None else argv))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except AffectdError as error:
        print("affectd:", *str(error).splitlines(), file=sys.stderr)
        return error.exit_status
    except ModuleNotFoundError as error:
        extra = _EXTRAS.get(str(error.name).split(".")[0])
        if extra is None:
            raise
        print(f"affectd: this needs {error.name}: pip install '.[{extra}]'", file=sys.stderr)
        return 1
    except OSError as error:
        if error.filename is None:
            raise
        print(f"affectd: {error.filename}: {error.strerror}", file=sys.stderr)
        return InputError.exit_status
    return 0
