import gc
import os
import tracemalloc
from contextlib import closing

from support import usage
from support.fast_lessons import FastLessons


def held():
    gc.collect()
    return usage.threads(os.getpid()), usage.descriptors(os.getpid())


def test_lessons_leave_no_memory_thread_or_descriptor_behind(folder, broker):
    with closing(FastLessons(folder, broker)) as unit:
        unit.lesson("ada", 8, report_every_s=4)
        unit.forget("ada")  # which starts the stores' threads
        threads, descriptors = held()
        tracemalloc.start()
        try:
            for _ in range(4):
                unit.lesson("ada", 8, report_every_s=4)
                unit.forget("ada")
            after = held()
            kept_bytes, _ = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert unit.events >= 10
    # Not equal, because threads that other tests have left may end meanwhile.
    assert after[0] <= threads
    assert after[1] <= descriptors
    assert kept_bytes < 200_000  # one second of sound for each lesson would be more
