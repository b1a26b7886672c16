"""A recording's timeline: states, expression, attention and each cue's quality."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from affectd.common.samples import Sample
from affectd.protocol.events import Emotion
from affectd.protocol.labels import Attention, Cue, Expression, State
from affectd.scoring.page import COLOURS, Page, canvas
from affectd.unit.engine.engine import Engine

_STEP_S = 0.5


class Timeline:
    """Collects the `emotions` and the cues' quality, and then writes them as one page."""

    def __init__(self, path: Path) -> None:
        self.emotions: list[Emotion] = []
        self._page = Page(path)
        self._times_s: list[float] = []
        self._qualities: dict[Cue, list[float]] = {cue: [] for cue in Cue}

    def see(self, engine: Engine, _: Sample) -> None:
        fuser = engine.fuser
        if not self._times_s or fuser.now_s - self._times_s[-1] >= _STEP_S:
            self._times_s.append(fuser.now_s)
            for cue, qualities in self._qualities.items():
                qualities.append(fuser.quality(cue))

    def _spans(self) -> list[tuple[Emotion, float]]:
        """Turns events into spans of time. Each lasts until the next event."""
        held = [(a, b.offset_s - a.offset_s) for a, b in pairwise(self.emotions)]
        return [*held, (self.emotions[-1], 1.0)]

    def _draw_labels(self, axes: Any, field: str, labels: Sequence[str]) -> None:
        for row, label in enumerate(labels):
            bars = [
                (e.offset_s, span_s) for e, span_s in self._spans() if getattr(e, field) == label
            ]
            colour = "#999999" if label == "unknown" else COLOURS[row]
            axes.broken_barh(bars, (row - 0.4, 0.8), color=colour)
        axes.set_yticks(range(len(labels)), labels)
        axes.set_ylim(len(labels) - 0.5, -0.5)
        axes.set_title(field, loc="left")

    def write(self, source: str) -> None:
        heard = {cue: qualities for cue, qualities in self._qualities.items() if any(qualities)}
        heights = [6, 8, 4] + [2] * len(heard)
        figure = canvas(10, 1 + sum(heights) * 0.27)
        rows: Any = figure.subplots(len(heights), sharex=True, height_ratios=heights)
        fields: dict[str, Sequence[str]] = {
            "state": list(State),
            "expression": list(Expression),
            "attention": list(Attention),
        }
        for axes, (field, labels) in zip(rows, fields.items(), strict=False):
            self._draw_labels(axes, field, labels)
        for axes, (cue, qualities) in zip(rows[len(fields) :], heard.items(), strict=True):
            axes.fill_between(self._times_s, qualities, step="post", color=COLOURS[1])
            axes.set(ylim=(0, 1), yticks=(0, 1))
            axes.set_ylabel(f"{cue}\nquality", rotation=0, ha="right", va="center")
        rows[-1].set(xlabel="seconds", xlim=0)

        time_in: Counter[State] = Counter()
        for emotion, span_s in self._spans():
            time_in[emotion.state] += round(span_s * 10)
        self._page.text(
            "How the person seemed. The learning states are not validated on real learners."
        )
        self._page.plot(figure, "State, expression, attention and the cues' quality over time")
        shares = [
            (state, f"{n / 10:.0f} s", f"{n / time_in.total():.0%}")
            for state, n in time_in.most_common()
        ]
        self._page.table(("state", "time", "share"), shares)
        self._page.write(f"Timeline of {Path(source).name}")
