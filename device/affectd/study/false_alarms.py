"""Runs the feedback rules over a pilot's lessons, and judges each alarm by the labels around it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from affectd.protocol.labels import Basis, State
from affectd.protocol.topics import Address
from affectd.scoring import metrics
from affectd.scoring.metrics import Array
from affectd.scoring.report import Figure
from affectd.study.pilot import LabelledLesson, people_of
from affectd.study.rebuilt_events import events_of
from affectd.study.recorded import OFFSET, RecordedLesson
from affectd.tutor.client.delivery import Delivery
from affectd.tutor.feedback.rules import Advisor, Rules

NEAR_S = 30.0  # the shortest spell on which a shipped rule acts
CALM = (State.INTERESTED, State.NEUTRAL)
_UNIT = Address("pilot", "pilot")


def _alarms(lesson: RecordedLesson, rules: Rules) -> Iterator[tuple[float, State]]:
    """When a rule acts on a sensed state that is not calm. An answer to a report is no alarm."""
    advisor = Advisor(rules)
    for event in events_of(lesson, rules):
        now = event.data
        acts = advisor.observe(Delivery(event, _UNIT))
        if acts and now.basis is not Basis.SELF_REPORT and now.state not in CALM:
            yield now.offset_s, now.state


def _merged(spans: Array) -> Array:
    """The same time, as spans that are in order and do not overlap."""
    starts, ends = spans[spans[:, 0].argsort()].T
    ends = np.maximum.accumulate(ends)
    return np.column_stack([np.maximum(starts, np.append(-np.inf, ends[:-1])), ends])


def _counts(each: LabelledLesson, rules: Rules) -> dict[str, float]:
    """Counts a lesson's alarms, and the hours in which each kind could have been counted."""
    lesson, states = each.lesson, np.array([str(label.state) for label in each.labels])
    # The times at which a label can judge an alarm. A point says little, so it reaches both ways.
    reach = np.array([(s - NEAR_S * (s == e), e + NEAR_S) for *_, s, e, _ in each.labels])
    calm, ones = np.isin(states, CALM), np.ones((len(lesson.rows), 1))

    def hours(spans: Array) -> float:
        within = _merged(spans).clip(max=lesson.rows[-1, OFFSET] / 100)
        return float(lesson.time_in(ones, within).sum()) / 3600 if len(spans) else 0.0

    counts: dict[str, float] = defaultdict(float)
    counts["hours"], counts["judged hours"] = hours(np.array([[0, np.inf]])), hours(reach)
    counts["calm hours"] = round(counts["judged hours"] - hours(reach[~calm]), 9)
    for at_s, state in _alarms(lesson, rules):
        near = (reach[:, 0] <= at_s) & (at_s <= reach[:, 1])
        counts["alarms"] += 1
        if near.any():
            false = state not in states[near]
            counts["judged"] += 1
            counts["false"] += false
            counts[f"false {state}"] += false
            counts["on calm"] += calm[near].all()
    return counts


_RATES = [
    ("alarms per hour", "alarms", "hours"),
    ("false alarms per hour", "false", "judged hours"),
    *(
        (f"false alarms per hour, of {state}", f"false {state}", "judged hours")
        for state in (State.CONFUSED, State.FRUSTRATED, State.BORED)
    ),
    ("false alarms per calm hour", "on calm", "calm hours"),
    ("share of alarms that are false", "false", "judged"),
    ("share of hours judged", "judged hours", "hours"),
]


class AlarmCounts:
    """Each lesson's counts, from which the figures of any set of lessons follow."""

    def __init__(self, lessons: Sequence[LabelledLesson], rules: Rules) -> None:
        self._people = people_of(lessons)
        self._counts = [_counts(each, rules) for each in lessons]

    def hours(self, kind: str) -> float:
        return sum(counts[kind] for counts in self._counts)

    def figures(self, condition: str, chosen: Array | None = None) -> Iterator[Figure]:
        """All figures of all lessons, or the false alarms alone of the `chosen` ones."""
        lines = np.arange(len(self._counts)) if chosen is None else np.flatnonzero(chosen)
        people = self._people[lines]
        for name, above, below in _RATES if chosen is None else _RATES[1:2]:
            pairs = np.array([(self._counts[at][above], self._counts[at][below]) for at in lines])
            sums = np.column_stack([np.bincount(people, column) for column in pairs.T])
            sums = sums[sums[:, 1] > 0]
            count, total = sums.sum(axis=0)
            spread = None
            if len(sums) >= metrics.MIN_PEOPLE_FOR_INTERVALS:
                spread = metrics.interval_of(metrics.rate_of, sums)
                if "hours" not in above:
                    # Resampling cannot show what no learner had, so few alarms need this too.
                    low, high = metrics.count_interval(count, total, is_share=below == "judged")
                    spread = min(low, spread[0]), max(high, spread[1])
            value = float(metrics.rate_of(sums.sum(axis=0)))
            seen = total if below == "judged" else len(sums) if "hours" in above else count
            yield Figure(condition, name, value, round(seen), spread)
