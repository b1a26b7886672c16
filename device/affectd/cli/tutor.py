import argparse
import logging
import sys
from pathlib import Path

from msgspec.structs import replace

from affectd.cli.shared.options import add_broker, client_config
from affectd.common import resources
from affectd.common.errors import InputError
from affectd.protocol.topics import ANY
from affectd.tutor.client import unit_list
from affectd.tutor.client.config import ClientLogin
from affectd.tutor.server.settings import Settings, load_settings
from affectd.unit.supervisor import Supervisor

log = logging.getLogger(__name__)


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 65536):
        raise argparse.ArgumentTypeError(f"{text!r} is no port; 0 takes any free one")
    return int(text)


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--settings", type=Path, metavar="FILE", help="the server's own settings")
    parser.add_argument(
        "--data", type=Path, metavar="FOLDER", help="default: ~/.local/share/affectd/tutor"
    )


def settings_of(args: argparse.Namespace) -> Settings:
    settings = load_settings(args.settings)
    return replace(
        settings, storage=replace(settings.storage, folder=args.data or settings.storage.folder)
    )


def configure(parser: argparse.ArgumentParser) -> None:
    add_broker(parser)
    add_settings(parser)
    parser.add_argument("--port", type=_port, help="for the pages (default: 8750)")
    parser.add_argument("--template", action="store_true", help="print the commented settings")


def run(args: argparse.Namespace) -> None:
    from affectd.tutor.server.app import serve

    if args.template:
        sys.stdout.write((resources.FIRMWARE_CONFIG / "tutor-server.toml").read_text("utf-8"))
        return
    config, settings = client_config(args), settings_of(args)
    if ClientLogin.of(config.broker).read_only:
        raise InputError(f"{args.config}: this bundle is read-only, and a tutor must send commands")
    if args.port is not None:
        settings = replace(settings, web=replace(settings.web, port=args.port))
    if args.config and not settings.storage.unit_list:
        beside = args.config.with_name(unit_list.FILE_NAME)
        settings = replace(settings, storage=replace(settings.storage, unit_list=beside))

    def ready(address: str, setup_code: str | None) -> None:
        log.info("broker: %s; data in %s", config.broker, settings.storage.folder)
        if setup_code:
            print(f"Set up the first teacher, once, at {address}/#setup={setup_code}", flush=True)
        else:
            print(f"Teachers log in at {address}/", flush=True)

    site, supervisor = config.unit.site if args.config else ANY, Supervisor()
    serve(settings, config.broker, site, ready, lambda: supervisor.made_progress("serving"))
