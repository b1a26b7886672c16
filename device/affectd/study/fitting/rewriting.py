"""Puts fitted numbers into a state table, and writes the table as TOML."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import tomlkit
from msgspec.structs import replace

from affectd.fusion.table import LabelOdds, StateTable
from affectd.scoring.metrics import Array
from affectd.study.fitting.pooling import Pool

_HEADING = """\
# A state table that 'affectd fit' learnt from a school's labels. Name it in [fusion] state_table.
# 'affectd config template --states' explains the keys. [fitted] says how it was made. Its scores
# are from learners who were left out, and each is followed by its 95% interval.

"""
_FITTED = "Fitted. Before that, the odds were"
_NOTICEABLE = 0.01  # a label whose probabilities all moved by less keeps the prior's


def _rounded(value: float, least: float) -> float:
    return max(least, float(f"{value:.3g}"))


def _label(label: LabelOdds, shares: Array) -> LabelOdds:
    if np.abs(shares - np.divide(label.states, sum(label.states))).max() < _NOTICEABLE:
        return label
    why = f"{_FITTED} {', '.join(f'{each:g}' for each in label.states)}."
    return replace(label, states=tuple(_rounded(100 * each, 0.01) for each in shares), why=why)


def table_with(prior: StateTable, names: Sequence[str], pool: Pool, threshold: float) -> StateTable:
    """Returns the prior with these rows fitted, rounded as the file will have them."""
    rows, shares = dict(prior.cues), iter(pool.shares)
    for name, weight in zip(names, pool.weights, strict=True):
        labels = {key: _label(label, next(shares)) for key, label in rows[name].labels.items()}
        rows[name] = replace(rows[name], weight=_rounded(weight, 0.001), labels=labels)
    return replace(prior, cues=rows, format=3, min_confidence=threshold, fitted={})


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(each) for key, each in value.items()})
    return table


def _line(keys: Sequence[str], value: object) -> str:
    return f"{tomlkit.key(keys).as_string()} = {tomlkit.item(_inline(value)).as_string()}\n"


def table_text(table: StateTable) -> str:
    """Returns the table laid out like the shipped one, with a line for each label."""
    document, plain = msgspec.to_builtins(table), msgspec.to_builtins(LabelOdds(why=""))
    sections = {"fitted": document.pop("fitted"), "dynamics": document.pop("dynamics")}
    sections |= {f"cues.{name}": row for name, row in document.pop("cues").items()}
    text = _HEADING + "".join(_line([key], value) for key, value in document.items() if value)
    for heading, section in sections.items():
        labels = section.pop("labels", {})
        text += f"\n[{heading}]\n"
        text += "".join(_line([key], value) for key, value in section.items() if value is not None)
        for name, label in labels.items():
            said = {key: value for key, value in label.items() if value != plain[key]}
            said.pop("why", None)
            text += _line(["labels", name], said | {"why": label["why"]})
    return text
