"""The page that shows a pilot's figures."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from affectd.protocol.labels import State
from affectd.scoring import metrics
from affectd.scoring.page import COLOURS, Page, canvas
from affectd.scoring.report import Confusion, Figure
from affectd.study.pilot import Comparisons


class ReportSection(NamedTuple):
    title: str
    paragraphs: Sequence[str]
    figures: Sequence[Figure]


def _number(value: float) -> str:
    return "undefined" if math.isnan(value) else f"{value:z.2f}"


def _draw(scored: Comparisons, page: Page) -> None:
    counts = metrics.confusion(scored.truth, scored.guess, len(State))
    page.plot(Confusion("Reference against unit", list(State), counts).plot(), "Confusion matrix")
    known = scored.answered()
    if not len(known.truth):
        return
    confidence = known.probabilities[range(len(known.guess)), known.guess]
    right = known.guess == known.truth
    figure = canvas(10, 4)
    calibration, coverage = figure.subplots(1, 2)
    bins = [np.floor(confidence * 10) == tenth for tenth in np.unique(np.floor(confidence * 10))]
    calibration.plot((0, 1), (0, 1), ":", color="grey")
    calibration.plot(
        [confidence[b].mean() for b in bins],
        [right[b].mean() for b in bins],
        "o-",
        color=COLOURS[1],
    )
    calibration.set(title="Calibration", xlabel="confidence", ylabel="accuracy")
    kept = [confidence >= threshold for threshold in np.unique(confidence.round(2) - 0.005)]
    coverage.plot(
        [k.sum() / len(scored.truth) for k in kept],
        [right[k].mean() for k in kept],
        ".-",
        color=COLOURS[1],
    )
    coverage.set(title="As the threshold rises", xlabel="coverage", ylabel="accuracy")
    for axes in (calibration, coverage):
        axes.set(xlim=(0, 1.02), ylim=(0, 1.02))
    page.plot(figure, "Calibration, and accuracy against coverage")


def write_page(page: Page, scored: Comparisons, sections: Sequence[ReportSection]) -> None:
    """Writes the sections, with the plots after the first."""
    for section in sections:
        page.text(section.title, "h2")
        for paragraph in section.paragraphs:
            page.text(paragraph)
        rows = [
            (
                f.condition,
                f.metric,
                _number(f.value),
                " to ".join(map(_number, f.interval or ())),
                str(f.count),
            )
            for f in section.figures
        ]
        if rows:
            page.table(("of", "measure", "value", "95% interval", "n"), rows)
        if section is sections[0]:
            _draw(scored, page)
    page.write("Pilot report")
