"""A unit's configuration. firmware_config/unit.toml explains each key."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from affectd.common import tomlfile
from affectd.mqtt.settings import BrokerSettings
from affectd.protocol.commands import EMPTY_SEAT_S, NO_BROKER_S
from affectd.protocol.labels import SensorKind
from affectd.protocol.schema import Closed, Id
from affectd.protocol.topics import Address
from affectd.settings.desk import DeskSettings
from affectd.settings.devices import (
    CameraDevice,
    Device,
    EegDevice,
    MicrophoneDevice,
    PanelSettings,
)
from affectd.settings.fusion import FusionSettings
from affectd.unit.law import LawSettings

DEFAULT_PATH = Path("/etc/affectd/unit.toml")


class UnitSettings(Closed, frozen=True):
    site: Id = "local"
    id: Id = "desk-01"
    state_dir: Path = Path("~/.local/state/affectd")
    socket: Path | None = None

    @property
    def address(self) -> Address:
        return Address(self.site, self.id)

    @property
    def socket_path(self) -> Path:
        return self.socket or self.state_dir.expanduser() / "link.sock"

    @property
    def state_disk(self) -> Path:
        """A folder that exists, on the disk that holds the state or is going to."""
        folder = self.state_dir.expanduser().absolute()
        return next(each for each in (folder, *folder.parents) if each.exists())

    # Each service has a folder of its own, so that the two can run as separate users.
    @property
    def outbox_path(self) -> Path:
        return self.state_dir.expanduser() / "uplink" / "outbox.sqlite"

    @property
    def card_path(self) -> Path:
        return self.outbox_path.with_name("card")

    @property
    def store_path(self) -> Path:
        return self.state_dir.expanduser() / "sense" / "learners.sqlite"

    @property
    def pilot_path(self) -> Path:
        return self.store_path.with_name("pilot")

    @property
    def pause_path(self) -> Path:
        return self.store_path.with_name("paused")


class LessonSettings(Closed, frozen=True):
    max_minutes: Annotated[float, Meta(gt=0, le=1440)] = 120
    report_holds_s: Annotated[float, Meta(ge=1, le=3600)] = 60
    no_broker_s: Annotated[float, Meta(ge=1, le=NO_BROKER_S)] = NO_BROKER_S
    empty_seat_s: Annotated[float, Meta(ge=1, le=EMPTY_SEAT_S)] = EMPTY_SEAT_S


class StoreSettings(Closed, frozen=True):
    retention_days: Annotated[int, Meta(ge=1, le=3650)] = 180
    pilot_megabytes: Annotated[int, Meta(ge=2, le=10_000)] = 200


class OutboxSettings(Closed, frozen=True):
    max_events: Annotated[int, Meta(ge=10, le=1_000_000)] = 100_000
    max_days: Annotated[int, Meta(ge=1, le=365)] = 7
    hold_s: Annotated[float, Meta(ge=0, le=10)] = 3


class Config(Closed, frozen=True):
    unit: UnitSettings = UnitSettings()
    broker: BrokerSettings = BrokerSettings()
    law: LawSettings = LawSettings()
    camera: CameraDevice = CameraDevice()
    microphone: MicrophoneDevice = MicrophoneDevice()
    eeg: EegDevice = EegDevice()
    panel: PanelSettings = PanelSettings()
    desk: DeskSettings = DeskSettings()
    fusion: FusionSettings = FusionSettings()
    lesson: LessonSettings = LessonSettings()
    store: StoreSettings = StoreSettings()
    outbox: OutboxSettings = OutboxSettings()

    @property
    def fitted(self) -> dict[SensorKind, Device]:
        devices: dict[SensorKind, Device] = {
            SensorKind.CAMERA: self.camera,
            SensorKind.MICROPHONE: self.microphone,
            SensorKind.EEG: self.eeg,
        }
        return {kind: device for kind, device in devices.items() if device.driver != "none"}

    @property
    def barred(self) -> set[SensorKind]:
        """The fitted sensors that the law keeps closed."""
        return {kind for kind, device in self.fitted.items() if device.live and self.law.objection}


def load_config(path: Path | None) -> Config:
    return tomlfile.load(path, Config) if path else Config()
