"""/healthz and /metrics. They name no learner, and do not say which desk is in a lesson."""

import hmac
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cryptography import x509
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from affectd import __version__
from affectd.common.errors import InputError
from affectd.protocol.status import Alert, SensorState, Status
from affectd.tutor.server.api import views
from affectd.tutor.server.api.web import HEALTH_PATH, reply
from affectd.tutor.server.hub import Hub

_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"
_SHORTEST_TOKEN = 16
_PER_UNIT = {
    "online": "Whether the unit is connected.",
    "seen": "Whether the unit has ever connected.",
    "temperature_celsius": "The temperature of the unit's CPU.",
    "certificate_expiry_timestamp_seconds": "When the first of the unit's certificates ends.",
    "outbox_dropped_events": "Events that the unit has dropped from its outbox.",
}


def _faults(status: Status) -> Iterator[str]:
    """Leaves out the button and the kind of a sensor, which would tell of a learner's choices."""
    yield from (alert for alert in status.alerts if alert is not Alert.PAUSED_BY_BUTTON)
    if status.lesson is None:
        yield "sense_service_down"
    if any(each.state is SensorState.FAILED for each in (status.sensors or {}).values()):
        yield "sensor_failed"


def _expiry_s(path: Path) -> float | None:
    with suppress(OSError, ValueError):
        return x509.load_pem_x509_certificates(path.read_bytes())[0].not_valid_after_utc.timestamp()
    return None


class _TutorCollector(Collector):
    def __init__(self, hub: Hub) -> None:
        self._hub, web = hub, hub.settings.web
        self._pages_expiry_s = _expiry_s(web.cert_file) if web.cert_file else None

    def _gauges(self) -> dict[str, tuple[float | None, str]]:
        hub, folder = self._hub, self._hub.settings.storage.folder
        stored = sum(path.stat().st_size for path in folder.glob("*.sqlite"))
        return {
            "broker_connected": (hub.client.connected, "Whether the tutor has its broker."),
            "disk_fault": (bool(hub.fault), "Whether a write to the disk has just failed."),
            "disk_free_bytes": (shutil.disk_usage(folder).free, "Room on the tutor's disk."),
            "stored_bytes": (stored, "The size of the tutor's databases."),
            "lessons_open": (len(hub.room.lessons), "Lessons that are open."),
            "erasures_waiting": (len(hub.school.erasures.listed), "Erasures yet to be confirmed."),
            "learners_held": (len(hub.school.held.learners), "Learners held after a restore."),
            "record_store_fault": (
                bool(hub.forwarding.fault) if hub.forwarding else None,
                "Whether statements are not reaching the learning record store.",
            ),
            "last_backup_timestamp_seconds": (hub.school.last_snapshot_s(), "0 without a backup."),
            "pages_certificate_expiry_timestamp_seconds": (
                self._pages_expiry_s,
                "When the pages' certificate ends.",
            ),
        }

    def _units(self) -> Iterator[Metric]:
        place = ["site", "unit"]
        each = {
            k: GaugeMetricFamily(f"affectd_unit_{k}", v, labels=place) for k, v in _PER_UNIT.items()
        }
        faults = GaugeMetricFamily(
            "affectd_unit_fault", "A unit's fault.", labels=[*place, "fault"]
        )
        versions: Counter[str] = Counter()
        for view in views.units(self._hub.room, self._hub.site_units):
            labels, status = view["unit"].split("/"), view["status"] or Status(False, "")
            expires = status.certificate_expires or view["certificate_expires"]
            values = {
                "online": status.online,
                "seen": view["seen"],
                "temperature_celsius": status.temperature_c,
                "certificate_expiry_timestamp_seconds": expires and expires.timestamp(),
                "outbox_dropped_events": status.outbox and status.outbox.dropped,
            }
            for name, value in values.items():
                if value is not None:
                    each[name].add_metric(labels, value)
            if status.online:
                versions[status.version] += 1
                for fault in _faults(status):
                    faults.add_metric([*labels, fault], 1)
        running = GaugeMetricFamily("affectd_units", "Connected units.", labels=["version"])
        for version, count in versions.items():
            running.add_metric([version], count)
        yield from (*each.values(), faults, running)

    def collect(self) -> Iterator[Metric]:
        build = GaugeMetricFamily("affectd_build_info", "The tutor's version.", labels=["version"])
        build.add_metric([__version__], 1)
        yield build
        for name, (value, meaning) in self._gauges().items():
            if value is not None:
                yield GaugeMetricFamily(f"affectd_{name}", meaning, value)
        yield CounterMetricFamily("affectd_events", "Events received.", self._hub.events_heard)
        ignored = self._hub.client.ignored
        yield CounterMetricFamily("affectd_messages_ignored", "Malformed messages.", ignored)
        yield from self._units()


def _token(path: Path) -> bytes:
    token = path.read_bytes().strip()
    if len(token) < _SHORTEST_TOKEN:
        raise InputError(f"{path}: a token has at least {_SHORTEST_TOKEN} characters")
    return token


def routes(hub: Hub) -> list[Route]:
    registry, path = CollectorRegistry(), hub.settings.web.metrics_token_file
    registry.register(_TutorCollector(hub))
    ProcessCollector(registry=registry)
    wanted = b"Bearer " + _token(path) if path else None

    async def health(_: Request) -> Response:
        """Always 200: restarting the tutor would mend neither its broker nor its disk."""
        found = {"broker": hub.client.connected, "disk": not hub.fault}
        return reply({"alive": True, **found, "needs_setup": not hub.accounts.names()})

    async def metrics(request: Request) -> Response:
        offered = request.headers.get("authorization", "").encode("latin-1")
        if wanted and not hmac.compare_digest(offered, wanted):
            raise HTTPException(401, "Send the metrics token.", {"WWW-Authenticate": "Bearer"})
        return Response(generate_latest(registry), media_type=_TEXT_FORMAT)

    return [Route(HEALTH_PATH, health), Route("/metrics", metrics)]
