"""The names and meanings of the plain measures that cues give beside their evidence."""

_SIGNS = {
    "frown": "lowered or knitted brows",
    "heavy_lids": "drooping lids",
    "closed_eyes": "closed eyes",
    "grimace": "bared teeth or a wrinkled nose, with no joy",
    "smile": "a smile",
    "yawn": "a yawn's gape",
}

MEASURES = {
    "head_yaw_deg": "How far the head is turned from the camera, toward the picture's right.",
    "head_pitch_deg": "How far the head is turned up from the camera.",
    "head_roll_deg": "How far the head is tilted, clockwise in the picture.",
    "head_x": "The centre of the face from the left edge, as a share of the picture's width.",
    "head_y": "The centre of the face from the top edge, as a share of the picture's height.",
    "head_size": "The side of a square around the face, as a share of the picture's height.",
    "gaze_right_deg": "Where the eyes look, from the camera toward the picture's right.",
    "gaze_up_deg": "Where the eyes look, up from the camera.",
    "eye_opening": "The gap between the lids, as a share of the eye's width.",
    **{f"sign_{name}": f"1 if the face shows {what}, or else 0." for name, what in _SIGNS.items()},
}
