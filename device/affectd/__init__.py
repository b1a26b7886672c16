"""A desk unit that senses one learner and publishes only emotion events.

`affectd.analyze` runs the same code on recordings. It is loaded when it is first used, so that
importing the package needs no library. `__init__.pyi` gives its types.
"""

__version__ = "0.2.0"

_HOMES = {
    "analyze": "affectd.study.analysis.api",
    "Analysis": "affectd.study.analysis.api",
    "AffectdError": "affectd.common.errors",
    "InputError": "affectd.common.errors",
}
_WHOLE_ONLY = ("analyze", "Analysis")


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'affectd' has no attribute {name!r}")
    from importlib import import_module

    from affectd.common.resources import IS_LIGHT, NEEDS_WHOLE

    if IS_LIGHT and name in _WHOLE_ONLY:
        raise ImportError(f"affectd.{name} {NEEDS_WHOLE}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    from affectd.common.resources import IS_LIGHT

    return [*globals(), *(name for name in _HOMES if not (IS_LIGHT and name in _WHOLE_ONLY))]
