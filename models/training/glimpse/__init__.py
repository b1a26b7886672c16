"""Distils Google's face and iris landmarks into the small network that reads every frame."""
