"""A pilot's figures: overall beside chance, by cue, by group, and the rules' false alarms."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from affectd.common.errors import InputError
from affectd.fusion.table import StateTable
from affectd.protocol.labels import STATES, Cue, State
from affectd.scoring import metrics
from affectd.scoring.metrics import MIN_PEOPLE_FOR_INTERVALS, Array, Score
from affectd.scoring.page import Page
from affectd.scoring.report import Figure
from affectd.study import pilot
from affectd.study.cues_alone import cues_alone
from affectd.study.false_alarms import NEAR_S, AlarmCounts
from affectd.study.groups import MIN_LEARNERS, splits
from affectd.study.labels import SELF_REPORTS, LabelSet
from affectd.study.pilot import Comparisons, LabelledLesson
from affectd.study.pilot_page import ReportSection, write_page
from affectd.study.recorded import INDEX, RecordedLesson
from affectd.tutor.feedback.rules import Rules

log = logging.getLogger(__name__)

_SHUFFLES = 200
_AGREEMENTS: dict[str, Score] = {"kappa": metrics.kappa_of, "accuracy": metrics.accuracy_of}


def _figure(condition: str, name: str, score: Score, by_learner: Array, count: int) -> Figure:
    value = float(score(by_learner.sum(axis=0)))
    enough = len(by_learner) >= MIN_PEOPLE_FOR_INTERVALS and not math.isnan(value)
    spread = metrics.interval_of(score, by_learner) if enough else None
    return Figure(condition, name, value, count, spread)


def _agreement(condition: str, name: str, scored: Comparisons) -> Figure:
    counts = metrics.confusion(scored.truth, scored.guess, len(State), scored.people)
    return _figure(condition, name, _AGREEMENTS[name], counts, len(scored.truth))


def _share(condition: str, name: str, scored: Comparisons, holds: Array) -> Figure:
    counted = replace(scored, truth=np.ones(len(holds), int), guess=holds.astype(int))
    return replace(_agreement(condition, "accuracy", counted), metric=name)


def _coverage(condition: str, scored: Comparisons) -> Figure:
    return _share(condition, "coverage", scored, scored.guess != INDEX[State.UNKNOWN])


def _auc(condition: str, name: str, scored: Comparisons, state: State) -> Figure:
    shares = scored.probabilities[:, INDEX[state]].round(3)  # few distinct values, few counts
    ranks = metrics.ranks(scored.truth == INDEX[state], shares, scored.people)
    return _figure(condition, name, metrics.auc_of, ranks, len(scored.truth))


def _overall(scored: Comparisons) -> Iterator[Figure]:
    known, rng = scored.answered(), np.random.default_rng(0)
    count = len(known.truth)
    yield _coverage("all", scored)
    yield _agreement("all, unknown as a miss", "kappa", scored)
    shuffled = (rng.permutation(known.guess) for _ in range(_SHUFFLES))
    chance = np.array([metrics.confusion(known.truth, guess, len(State)) for guess in shuffled])
    for name, score in _AGREEMENTS.items():
        yield _agreement("answered", name, known)
        if count:
            by_chance = score(chance)
            low, high = np.percentile(by_chance, [2.5, 97.5]).tolist()
            yield Figure("chance", name, float(by_chance.mean()), count, (low, high))
    sums = metrics.overconfidence(known.truth, known.probabilities, known.people)
    yield _figure("answered", "calibration error", metrics.calibration_error_of, sums, count)
    for index, state in enumerate(STATES):
        either = replace(known, truth=known.truth == index, guess=known.guess == index)
        yield _agreement(state, "kappa", either)
        yield _auc(state, "AUC", scored, state)


def _part(condition: str, scored: Comparisons) -> Iterator[Figure]:
    yield _coverage(condition, scored)
    for name in _AGREEMENTS:
        yield _agreement(condition, name, scored.answered())


def _rater_agreement(seconds: Counter[tuple[str, int, int]]) -> Figure:
    people, first, second = (np.array(column) for column in zip(*seconds, strict=True))
    counts = metrics.confusion(first, second, len(State), people, list(seconds.values()))
    return _figure("between raters", "kappa", metrics.kappa_of, counts, seconds.total())


def _agreement_section(
    lessons: Sequence[LabelledLesson], scored: Comparisons, found: LabelSet
) -> ReportSection:
    figures, count = list(_overall(scored)), len(scored.truth)
    if pairs := pilot.between_raters(lessons):
        figures.append(_rater_agreement(pairs))
    given = len(found.labels) + found.left_out.total()
    figures.append(Figure(found.kind, "share left out", 1 - count / given, given))
    paragraphs = [
        f"The unit against {count} {found.kind}, from {len(set(scored.people))} learners. "
        f"Another {len(found.labels) - count} are left out, because the unit had no event then, "
        "or only events that echoed a self-report.",
        *(f"{note[0].upper()}{note[1:]}." for note in found.notes(for_sharing=True)),
        "Kappa is 0 at chance and 1 at full agreement; AUC is 0.5 at chance. 'Answered' leaves out "
        "what the unit called unknown, and coverage is the share that remains. Chance rows shuffle "
        "the unit's own answers. Other intervals resample whole learners, and need "
        f"at least {MIN_PEOPLE_FOR_INTERVALS}.",
    ]
    return ReportSection("Agreement", paragraphs, figures)


def _alarm_section(alarms: AlarmCounts, kind: str) -> ReportSection:
    paragraphs = [
        "An alarm is an action of the feedback rules on sensed confusion, frustration or boredom. "
        f"It is judged by the spans of the {NEAR_S:g} s before it, and by the points within "
        f"{NEAR_S:g} s of it. It is false if there are such labels and none has its state. "
        "A calm hour is one whose labels are all interested or neutral.",
        f"The lessons with labels hold {alarms.hours('hours'):.2f} sensed learner-hours. "
        f"An alarm could be judged in {alarms.hours('judged hours'):.2f} of them, and the rates of "
        "false alarms are for those hours alone. Beside a rate, n counts its alarms.",
    ]
    if kind == SELF_REPORTS:
        paragraphs.append(
            "Learners do not report at random moments, so these rates may not hold for other times."
        )
    return ReportSection("False alarms", paragraphs, list(alarms.figures("rules")))


def _cue_section(scored: Comparisons, alone: dict[Cue, Comparisons]) -> ReportSection:
    figures, few = list[Figure](), []
    enough = min(MIN_LEARNERS, len(set(scored.people)))
    for cue, had_a_say in zip(Cue, scored.cues.T, strict=True):
        if len(set(scored.people[had_a_say])) >= enough:
            figures.append(_share(f"with {cue}", "share of labels", scored, had_a_say))
            figures += _part(f"with {cue}", scored[had_a_say])
        elif had_a_say.any():
            few.append(cue)
        if cue in alone and len(set(alone[cue].people)) >= enough:
            figures.append(_agreement(f"{cue} alone", "kappa", alone[cue]))
            states = (state for state in STATES if INDEX[state] in alone[cue].truth)
            figures += (_auc(f"{cue} alone", f"AUC, {s}", alone[cue], s) for s in states)
    paragraphs = [
        "'With' a cue scores the unit's answer, from all cues together, on the labels for which "
        "that cue had a say at least half of the time.",
        "A cue 'alone' is its own evidence through the state table, with no smoothing and no "
        "threshold, on the labels for which it was heard. That needs a table of seconds.",
    ]
    if few:
        paragraphs.append(f"Not shown, as fewer than {enough} learners had it: {', '.join(few)}.")
    return ReportSection("By cue", paragraphs, figures)


def _group_section(
    lessons: Sequence[LabelledLesson], scored: Comparisons, alarms: AlarmCounts, by: Sequence[str]
) -> ReportSection:
    figures = list[Figure]()
    paragraphs = [
        f"A group is shown only if it has {MIN_LEARNERS} learners with labels. "
        "Smaller ones, and learners without a value, are pooled."
    ]
    for split in splits([each.lesson for each in lessons], by):
        if split.withheld:
            paragraphs.append(f"'{split.column}' is not shown, because {split.withheld}.")
            log.log(logging.WARNING if by else logging.INFO, "%s", paragraphs[-1])
        for name, chosen in split.groups.items():
            condition, own = f"{split.column}: {name}", scored[chosen[scored.lessons]]
            learners = len(set(own.people))
            figures.append(Figure(condition, "learners", learners, learners))
            figures += [*_part(condition, own), *alarms.figures(condition, chosen)]
    if len(paragraphs) == 1 and not figures:
        paragraphs = ["The lessons have no group columns. Give a file of them with --groups."]
    return ReportSection("By group", paragraphs, figures)


def score_pilot(
    lessons: Sequence[RecordedLesson],
    found: LabelSet,
    rules: Rules,
    table: StateTable,
    page: Page,
    by: Sequence[str] = (),
) -> list[Figure]:
    """Scores the lessons against the labels, and writes the page. `by` chooses group columns."""
    used = pilot.labelled(lessons, found.labels)
    scored = pilot.compare(used)
    if not len(scored.truth):
        hint = "or give --raters" if found.kind == SELF_REPORTS else "times count from the start"
        raise InputError(f"no {found.kind} line up with a sensed event of their lesson ({hint})")
    # A lesson with nothing to score must not count toward the size of a group.
    kept, places = np.unique(scored.lessons, return_inverse=True)
    used, scored = [used[at] for at in kept], replace(scored, lessons=places)
    alarms = AlarmCounts(used, rules)
    sections = [
        _agreement_section(used, scored, found),
        _alarm_section(alarms, found.kind),
        _cue_section(scored, cues_alone(used, table)),
        _group_section(used, scored, alarms, by),
    ]
    write_page(page, scored, sections)
    return [figure for section in sections for figure in section.figures]
