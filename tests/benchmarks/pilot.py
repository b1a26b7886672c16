"""What a pilot costs a unit: CPU and bytes for each second, and the export and an erasure.

A restless speaker's minute goes through the engine. Its seconds are then stored again and again.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1]))

from peer_scenes import grid_clips, restless

from affectd.commanding.permit import Permit
from affectd.common.samples import Frame, Sound
from affectd.learner.pilot_store import PilotStore
from affectd.protocol.commands import StartLesson
from affectd.protocol.labels import SensorKind
from affectd.unit.config import load_config
from affectd.unit.engine.engine import Engine
from affectd.unit.sense.pilot_keeper import PilotKeeper
from affectd.unit.sense.pilot_records import PilotRecords
from support.builders import NOW
from support.programs import AFFECTD

LESSON_MINUTES, LEARNERS = 45, 5


def keep_a_minute(config, data):
    records, spent_s = PilotRecords(config), []
    engine = Engine("lesson", config, {SensorKind.CAMERA, SensorKind.MICROPHONE})
    permit = Permit(StartLesson("start", NOW, "ada"), 0, 3600)
    keeper = PilotKeeper("ada", "lesson", permit, engine, records, lambda: engine.now_s)
    keeper.apply(paused=False, seat_may_have_changed=False)
    take = engine.on_second

    def timed(_):
        permit.resume()  # the scene cuts from one speaker to the next
        began_s = time.thread_time()
        take(engine)
        spent_s.append(time.thread_time() - began_s)

    engine.on_second = timed
    for step, (bgr, pcm) in enumerate(restless(data, grid_clips(data)[:3], 0)):
        engine.feed(Frame(step / 10, bgr))
        engine.feed(Sound(step / 10, pcm))
    began_s = time.process_time()
    keeper.close()
    records.subjects()
    print(f"keeping: {(sum(spent_s) + time.process_time() - began_s) / 60 * 1000:.2f} ms of CPU/s")


def main():
    with tempfile.TemporaryDirectory() as name:
        (path := Path(name, "unit.toml")).write_text('[unit]\nstate_dir = "state"\n')
        store = PilotStore((config := load_config(path)).unit.pilot_path)
        keep_a_minute(config, Path(os.environ.get("DATA", "data")))
        (kept,) = store.lessons()
        own = ("subject", "lesson", "time")
        minute = [{k: v for k, v in each.items() if k not in own} for each in store.seconds(kept)]
        print(f"stored: {kept.path.stat().st_size / len(minute) * 3600 / 1e6:.2f} MB an hour")
        for lessons in (10, 100):
            store.expire(2e9)
            for number in range(lessons):
                file = store.begin(f"p{number % LEARNERS}", f"l{number}", 1e9)
                for _ in range(LESSON_MINUTES):
                    store.append(file, 1e9, minute)
            command = [*AFFECTD, "learners", "table", "--config", path]
            export = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            usage, began_s = os.wait4(export.pid, 0)[2], time.monotonic()
            store.forget(["p0"])
            print(
                f"{lessons} lessons: export {usage.ru_utime + usage.ru_stime:.1f} s of CPU; "
                f"forgetting one learner of {LEARNERS}: {time.monotonic() - began_s:.2f} s"
            )


if __name__ == "__main__":
    main()
