"""Where the models and configuration templates lie: in the wheel, or else in the checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_ROOT = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parents[1]

MODELS = _ROOT / "models"
FIRMWARE_CONFIG = _ROOT / "firmware_config"

# The light install, which packaging/tutor builds, has only the tutor's side.
IS_LIGHT = not (_PACKAGE / "unit/__init__.py").exists()
NEEDS_WHOLE = (
    "needs the whole package, and only the tutor's side is installed: "
    "run 'pip install .' in a checkout of affectd"
)
