"""The peer: MediaPipe and openSMILE as their manuals use them, with no classifier on top."""

import cv2
import mediapipe
import numpy as np
import opensmile
from peer_feed import FRAME_RATE_HZ, SOUND_RATE_HZ, serve

mesh = mediapipe.solutions.face_mesh.FaceMesh(refine_landmarks=True)
pose = mediapipe.solutions.pose.Pose()
smile = opensmile.Smile(opensmile.FeatureSet.emobase, opensmile.FeatureLevel.Functionals)
heard = []


def step(index, bgr, pcm):
    rgb = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
    rgb.flags.writeable = False  # which spares MediaPipe a copy
    mesh.process(rgb)
    if index % FRAME_RATE_HZ == 0:
        pose.process(rgb)
    heard.append(pcm)
    if len(heard) == 2 * FRAME_RATE_HZ:
        smile.process_signal(np.concatenate(heard), SOUND_RATE_HZ)
        heard.clear()


if __name__ == "__main__":
    serve(step)
