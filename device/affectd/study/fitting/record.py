"""Writes an accepted table to its file, with a record of how it was fitted that names nobody."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from affectd import __version__
from affectd.common.errors import InputError
from affectd.common.files import replacing
from affectd.fusion.table import StateTable, shipped_table
from affectd.protocol.labels import STATES
from affectd.study.fitting.fit import TableFit
from affectd.study.fitting.rewriting import table_text
from affectd.study.fitting.verdict import FitVerdict


def _name_of(prior: StateTable) -> str:
    digest = hashlib.sha256(msgspec.json.encode(prior)).hexdigest()[:12]
    return f"{'shipped' if prior == shipped_table() else 'own'}, {digest}"


def write_fitted(
    path: Path, fit: TableFit, verdict: FitVerdict, prior: StateTable, source: str
) -> None:
    """`source` is the kind of the labels. The file is replaced only once the new one is whole."""
    record: dict[str, str | int | float | list[float]] = {
        "by": f"affectd {__version__}",
        "prior": _name_of(prior),
        "source": source,
        "rows": " ".join(fit.rows),
        "learners": len(fit.counts),
        "lessons": fit.lessons,
        **{f"{s}_labels": int(n) for s, n in zip(STATES, fit.counts.sum(axis=0), strict=True)},
        "pull": fit.pull,
        "p": round(verdict.p, 5),
    }
    for figure in fit.figures():
        key = figure.metric if figure.metric == "gain" else f"{figure.metric} {figure.condition}"
        values = (figure.value, *(figure.interval or ()))
        record[key.replace(" ", "_")] = [round(each, 3) + 0.0 for each in values]
    with replacing(path) as draft:
        draft.write_text(table_text(replace(fit.table, fitted=record)), "utf-8")


def require_destination(path: Path, inputs: Iterable[Path | None]) -> None:
    """Refuses, before any work is done, a file that cannot be written or must not be replaced."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path}: --out needs the name of a file, in a folder that exists")
    if path.resolve() in {each.resolve() for each in inputs if each}:
        raise InputError(f"{path}: --out names one of the inputs; choose another file")
