"""What a process uses, by the kernel's account, and a cap on its CPU."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path


def numbers(path):
    """The 'name: number' lines of a file under /proc."""
    rows = (line.split() for line in Path(path).read_text().splitlines())
    return {row[0].rstrip(":"): int(row[1]) for row in rows if row[1:] and row[1].isdecimal()}


def cpu_s(pid):
    """Of all its threads, to the nanosecond. This is how glibc numbers a process's CPU clock."""
    return time.clock_gettime(~pid << 3 | 2)


def thread_cpu_s(pid):
    """By the id of each thread."""
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return {int(t.name): int((t / "schedstat").read_bytes().split()[0]) / 1e9 for t in tasks}


def wake_ups(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(numbers(task / "status")["voluntary_ctxt_switches"] for task in tasks)


def memory_mb(pid, kind="Rss"):
    return numbers(f"/proc/{pid}/smaps_rollup")[kind] * 1024 / 1e6


def written_bytes(pid):
    """Whole pages that it has made dirty. The file system's own journal is not among them."""
    return numbers(f"/proc/{pid}/io")["write_bytes"]


def threads(pid):
    return numbers(f"/proc/{pid}/status")["Threads"]


def descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


class CpuCap:
    """Makes a process so many times slower, by stopping it until its CPU time has been paid for.

    It saves up no more than a millisecond of CPU, because a slow core cannot sprint either.
    """

    _CREDIT_S, _POLL_S = 0.001, 0.002

    def __init__(self, pid, slowdown):
        self._pid, self._slowdown = pid, slowdown
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self):
        used_s, paid_at_s = cpu_s(self._pid), time.monotonic()
        while not self._closing.wait(self._POLL_S):
            before_s, used_s, now_s = used_s, cpu_s(self._pid), time.monotonic()
            paid_at_s = max(paid_at_s, now_s - self._CREDIT_S * self._slowdown)
            paid_at_s += (used_s - before_s) * self._slowdown
            if paid_at_s > now_s:
                os.kill(self._pid, signal.SIGSTOP)
                self._closing.wait(paid_at_s - now_s)
                os.kill(self._pid, signal.SIGCONT)

    def close(self):
        self._closing.set()
        self._thread.join()


class ThreadCap:
    """Makes each thread of a child process so many times slower, as if on a slow core of its own.

    A thread that has used CPU is held with ptrace until that is paid for. If it has Python's lock,
    the others wait for it. The kernel counts a running thread's CPU only at each of its own ticks,
    so a burst of less than a tick is paid for afterwards.
    """

    _CREDIT_S, _POLL_S = 0.001, 0.002
    _SEIZE, _INTERRUPT, _DETACH, _ANY_THREAD = 0x4206, 0x4207, 17, 0x40000000

    def __init__(self, pid, slowdown):
        self._pid, self._slowdown = pid, slowdown
        self._ptrace = ctypes.CDLL(None, use_errno=True).ptrace
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _hold(self, tid):
        """Returns the signal that it was about to get, which it must have when it is let go."""
        if self._ptrace(self._SEIZE, tid, None, None):
            raise OSError(ctypes.get_errno(), "cannot trace a thread")
        self._ptrace(self._INTERRUPT, tid, None, None)
        status = os.waitpid(tid, self._ANY_THREAD)[1]
        return 0 if status >> 16 else os.WSTOPSIG(status)

    def _let_go(self, tid, pending):
        self._ptrace(self._DETACH, tid, None, ctypes.c_void_p(pending))

    def _run(self):
        used_s, paid_at_s, held = thread_cpu_s(self._pid), {}, {}
        while not self._closing.wait(self._POLL_S):
            before_s, used_s, now_s = used_s, thread_cpu_s(self._pid), time.monotonic()
            for tid, seconds in used_s.items():
                from_s = max(paid_at_s.get(tid, 0), now_s - self._CREDIT_S * self._slowdown)
                paid_at_s[tid] = from_s + (seconds - before_s.get(tid, 0)) * self._slowdown
                if paid_at_s[tid] > now_s and tid not in held:
                    held[tid] = self._hold(tid)
                elif paid_at_s[tid] <= now_s and tid in held:
                    self._let_go(tid, held.pop(tid))
        for tid, pending in held.items():
            self._let_go(tid, pending)

    def close(self):
        self._closing.set()
        self._thread.join()


# A child's peak memory starts from its parent's, so a small process stands in between.
_MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"CPU {used.ru_utime + used.ru_stime:.1f} s; {used.ru_maxrss / 1000:.0f} MB", end="")"""


def run_measured(*command, **options):
    """Runs a command quietly. Says what it and its children used, with the largest one's memory."""
    words, began_s = [sys.executable, "-c", _MEASURE, *map(str, command)], time.monotonic()
    done = subprocess.run(words, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return f"{time.monotonic() - began_s:.1f} s; {done.stdout}"
