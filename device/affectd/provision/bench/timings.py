"""Times a lesson's work on this machine, and says whether a unit would keep up."""

import resource
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from affectd.common.errors import InputError
from affectd.common.samples import EegBlock, Frame, Sample, Sound
from affectd.protocol.labels import Attention, SensorKind
from affectd.provision.findings import Verdict
from affectd.unit import health
from affectd.unit.config import Config
from affectd.unit.engine.engine import Engine
from affectd.unit.engine.perception import Perception
from affectd.unit.link import Observation
from affectd.unit.uplink.outbox import FAULTS, Outbox

_PARTS = {Frame: SensorKind.CAMERA, Sound: SensorKind.MICROPHONE, EegBlock: SensorKind.EEG}
_EVENTS = 50
_COOLING = "check the power supply and the cooling, and stop other programs"
# The value at which a part earns a warning, the one at which it fails, and the fix.
LIMITS = {
    "start": (5.0, 10.0, "a tutor may give up on lesson.start: use a faster card, or a Pi 5"),
    "empty": (50, np.inf, "a learner costs far more than an empty seat: time a recording of one"),
    "delay": (1000, np.inf, _COOLING),
    "outbox": (250, 1000, "use a faster SD card, of class A1 or A2"),
    "temperature": (health.HOT_C, np.inf, "add a heat sink or a fan"),
    # Each of the two threads has a core. The camera's can leave work out, and the other cannot.
    "watching": (700, 1500, f"{_COOLING}; or use a Pi 5"),
    "listening": (700, 1000, f"{_COOLING}; or use fewer sensors, or a Pi 5"),
}
_THREADS = {
    "watching": "ms of work a second on the camera's thread",
    "listening": "ms of work a second on the thread of voice, EEG and fusion",
}
_CONCLUSIONS = {  # the worst first
    Verdict.FAILED: "it is too slow",
    Verdict.WARNING: "it will fall behind at times, and leave some of the camera's work out",
    Verdict.OK: "it keeps up",
}


@dataclass(frozen=True)
class BenchFigure:
    part: str
    value: float | None
    unit: str
    verdict: Verdict = Verdict.OK
    fix: str = ""


def judged(part: str, value: float, unit: str) -> BenchFigure:
    warning, failure, fix = LIMITS.get(part, (np.inf, np.inf, ""))
    if value < warning:
        return BenchFigure(part, round(value, 2), unit)
    return BenchFigure(
        part, round(value, 2), unit, Verdict.WARNING if value < failure else Verdict.FAILED, fix
    )


def workload(busy_ms: Mapping[str, float]) -> list[BenchFigure]:
    """Judges each thread's work a second. Their total comes last, with the worse verdict."""
    threads = [judged(name, busy_ms[name], _THREADS[name]) for name in _THREADS if name in busy_ms]
    worst = min((each.verdict for each in threads), key=list(_CONCLUSIONS).index)
    total_ms = round(sum(busy_ms.values()), 2)
    return [*threads, BenchFigure("total", total_ms, "ms of work a second", worst)]


def conclusion(total: BenchFigure) -> str:
    return f"with {(total.value or 0) / 1000:.0%} of a core in all, {_CONCLUSIONS[total.verdict]}"


def _outbox(config: Config, engine: Engine) -> BenchFigure:
    """Times writes to an outbox, in a scratch folder on the unit's disk."""
    folder, times_s = config.unit.state_disk, []
    try:
        with (
            tempfile.TemporaryDirectory(prefix="affectd-", dir=folder) as scratch,
            closing(Outbox(Path(scratch, "outbox.sqlite"), config.outbox)) as outbox,
        ):
            for _ in range(_EVENTS):
                event, began_s = (
                    Observation("bench", datetime.now(UTC), engine.finish()),
                    time.monotonic(),
                )
                outbox.put(event)
                times_s.append(time.monotonic() - began_s)
    except FAULTS:
        return BenchFigure("outbox", None, f"cannot write in {folder}", Verdict.SKIPPED, "use sudo")
    return judged("outbox", 1000 * max(times_s), f"ms to store an event, the slowest of {_EVENTS}")


def measure(config: Config, samples: Iterable[Sample]) -> Iterator[BenchFigure]:
    """Times each part, and yields the total last. Making the samples is not counted."""
    kinds = set(config.fitted or SensorKind)
    Perception(kinds, config.desk)  # a service has done its imports before any lesson
    began_s = time.monotonic()
    perception, engine = Perception(kinds, config.desk), Engine("bench", config, set())
    start = judged("start", time.monotonic() - began_s, "s to begin a lesson")

    cpu_s: dict[str, float] = defaultdict(float)
    busy_s: dict[str, float] = defaultdict(float)  # more than CPU time if others want the core
    done_s: dict[str, float] = defaultdict(float)
    delays_s, empty, length_s = [], [], 0.0
    for sample in (each for each in samples if _PARTS[type(each)] in kinds):
        began_s, before_s = time.monotonic(), time.thread_time()
        readings = perception.observe(sample)
        read_s, between_s = time.monotonic(), time.thread_time()
        engine.post(readings, sample.end_s)
        engine.advance(sample.end_s)
        cpu_s["fusion"] += time.thread_time() - between_s
        cpu_s[_PARTS[type(sample)]] += between_s - before_s
        reader = "watching" if isinstance(sample, Frame) else "listening"
        shares_s = (reader, read_s - began_s), ("listening", time.monotonic() - read_s)
        # Live, it would have arrived at its own time, and waited for its threads' earlier work.
        for thread, took_s in shares_s:
            busy_s[thread] += took_s
            done_s[thread] = max(done_s[thread], sample.end_s) + took_s
        delays_s.append(max(done_s[reader], done_s["listening"]) - sample.end_s)
        empty.append(engine.fuser.attention is Attention.ABSENT)
        length_s = max(length_s, sample.end_s)
    if length_s < 1:
        raise InputError(f"the recording holds less than a second for: {', '.join(sorted(kinds))}")

    yield start
    seat = judged("empty", 100 * float(np.mean(empty)), "% of the time, nobody is in the seat")
    if seat.verdict is not Verdict.OK:
        yield seat
    for part in (*_PARTS.values(), "fusion"):
        if part in cpu_s:
            yield judged(part, 1000 * cpu_s[part] / length_s, "ms of CPU a second")
    delay_ms = 1000 * float(np.percentile(delays_s, 99))
    yield judged("delay", delay_ms, "ms from a sample to its result, 99th percentile")
    yield judged("memory", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6, "MB")
    yield _outbox(config, engine)
    if (celsius := health.temperature_c()) is not None:
        yield judged("temperature", celsius, "°C afterwards")
    yield from workload({thread: 1000 * each_s / length_s for thread, each_s in busy_s.items()})
