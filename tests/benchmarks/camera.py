"""CPU time of the camera cues in each scene, less decoding, and how often each network runs."""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

import cv2
from peer_recording import SECONDS, empty_seat
from peer_scenes import add_scene_options, chosen

from affectd.common.samples import FRAME_RATE_HZ, Frame
from affectd.cues.camera.cue import CameraCues
from affectd.inference.models import Model
from affectd.settings.desk import DeskSettings

ROUNDS = 3


def counting_calls():
    calls, call = Counter(), Model.__call__
    Model.__call__ = lambda model, *inputs: calls.update([model.name]) or call(model, *inputs)
    return calls


def lesson_ms_per_s(steps):
    cues = CameraCues(DeskSettings())
    started_s = time.process_time()
    for index, (bgr, _) in enumerate(steps):
        cues.observe(Frame(index / FRAME_RATE_HZ, bgr))
    return 1000 * (time.process_time() - started_s) / SECONDS


def report(title, steps, calls):
    calls.clear()
    cpu_ms = median(lesson_ms_per_s(steps) for _ in range(ROUNDS))
    rates = ", ".join(f"{name} {n / SECONDS / ROUNDS:.2f}" for name, n in calls.most_common())
    print(f"{title}: {cpu_ms:.1f} ms a second; calls a second: {rates}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_scene_options(parser)
    listed, calls = chosen(parser.parse_args()), counting_calls()
    cv2.setNumThreads(1)
    report("an empty seat", empty_seat(listed[0].make()), calls)
    for scene in listed:
        report(scene.title + ", held out" * scene.held_out, scene.make(), calls)


if __name__ == "__main__":
    main()
