"""What the tracker saw of the learner's face in one frame."""

from dataclasses import dataclass

from affectd.cues.camera.face.mesh import Face
from affectd.cues.camera.face.motion import Change, Motion


@dataclass(slots=True, repr=False)
class Sighting:
    """It holds only until the tracker takes the next frame."""

    face: Face
    """Its `points` are those of the last fit. Its other measures are of this frame."""
    motion: Motion
    change: Change
    jaw: float  # the chin's drops added up, in eye spans; its zero drifts
    is_clear: bool = True
    """False from a jolt until the next fit, while the face may be gone, or someone else's."""
