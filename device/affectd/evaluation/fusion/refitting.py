"""Scores `affectd fit` on the voice model's evidence, with actors standing in for learners."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from affectd.evaluation.fusion.acted_lessons import acted_lesson, calm_lesson, seconds_of
from affectd.evaluation.fusion.stand_ins import (
    StandIn,
    lessons_in,
    shuffled_labels,
    shuffled_table,
    swapped_table,
)
from affectd.evaluation.voice import corpora
from affectd.evaluation.voice.desk import by_speaker
from affectd.fusion.table import StateTable, shipped_table
from affectd.protocol.labels import State
from affectd.scoring.metrics import Array
from affectd.scoring.report import Figure, ScoreReport
from affectd.settings.fusion import FusionSettings
from affectd.study.fitting import scores
from affectd.study.fitting.examples import VotedLesson
from affectd.study.fitting.fit import confusions_under, figure_of, fit_table
from affectd.study.fitting.rewriting import table_text
from affectd.study.fitting.verdict import judge

log = logging.getLogger(__name__)

PARTS = ("recovery", "shuffled", "curve")
_SHOWN = ("kappa", "balanced accuracy", "detection", "false alarm")
_SHUFFLED_TRIALS, _CURVE_TRIALS = 200, 10
_LEARNERS, _POINTS = (6, 10, 20, 30), (10, 30)
# The prior, and the share of the labels that are drawn at random.
_PILOTS = (("shipped", 0.25), ("shuffled", 0.25), ("swapped", 0.25), ("swapped", 0.6))
_DEFAULTS = FusionSettings()


def _written(prior: StateTable, lessons: Sequence[VotedLesson]) -> StateTable | None:
    fit = fit_table(prior, _DEFAULTS, lessons)
    return fit.table if judge(fit).accepted else None


def _through_engine(table: StateTable, actors: Sequence[StandIn]) -> Array:
    """Returns a confusion for each actor, from the engine itself with the table's file."""
    confusions = []
    with TemporaryDirectory() as folder:
        (path := Path(folder, "states.toml")).write_text(table_text(table), "utf-8")
        for actor, lesson in zip(actors, lessons_in(actors), strict=True):
            states = [list(State).index(each["state"]) for each in seconds_of(actor.acted, path)]
            confusions.append(scores.confusion_of(lesson.votes, np.array(states)))
    return np.array(confusions)


def recovery(
    name: str, taught: Sequence[StandIn], tested: Sequence[StandIn], calm: Sequence[StandIn]
) -> Iterator[Figure]:
    """Fits from a shuffled table on some actors, and scores it on others and on calm readers."""
    shuffled = shuffled_table(np.random.default_rng(0))
    refitted = _written(shuffled, lessons_in(taught)) or shuffled
    tables = {"shipped": shipped_table(), "shuffled": shuffled, "refitted": refitted}
    confusions = {key: _through_engine(table, tested) for key, table in tables.items()}
    confusions["refitted, as 'fit' scores it"] = confusions_under(
        [(lesson, refitted) for lesson in lessons_in(tested)], _DEFAULTS
    )
    for (key, by_actor), metric in product(confusions.items(), _SHOWN):
        yield from figure_of(f"{name}: {key}", metric, scores.SCORES[metric], by_actor)
    for key in ("shipped", "refitted"):
        by_reader = _through_engine(tables[key], calm)
        yield from figure_of(
            f"{name}: {key}, calm children", "false alarm", scores.false_alarm, by_reader
        )


def _drawn(actors: Sequence[StandIn], count: int, trial: int) -> tuple[list[StandIn], ...]:
    """Returns so many actors at random, and the rest."""
    order = [actors[index] for index in np.random.default_rng(trial).permutation(len(actors))]
    return order[:count], order[count:]


def on_shuffled_labels(actors: Sequence[StandIn], trials: int) -> Iterator[Figure]:
    """How often no table is written. A wrong prior is the harder case: anything beats it."""
    for name in ("shipped", "shuffled"):
        declined = []
        for trial in range(trials // 2):
            rng = np.random.default_rng([trial, name == "shipped"])
            taught = _drawn(actors, _LEARNERS[trial % len(_LEARNERS)], trial)[0]
            groups = [actor.labels for actor in taught]
            if trial // len(_LEARNERS) % 2:  # between the actors, and not only within each
                groups = [[label for group in groups for label in group]]
            labels = [label for group in groups for label in shuffled_labels(group, rng)]
            prior = shipped_table() if name == "shipped" else shuffled_table(rng)
            declined.append(_written(prior, lessons_in(taught, labels)) is None)
        condition = f"shuffled labels, {name} prior"
        yield Figure(condition, "declined", float(np.mean(declined)), len(declined))


def learning_curve(actors: Sequence[StandIn], trials: int) -> Iterator[Figure]:
    """Small pilots, each scored on the other actors with the table that the school would use."""
    for (name, slips), learners, points in product(_PILOTS, _LEARNERS, _POINTS):
        results, written = [], []
        for trial in range(trials):
            rng = np.random.default_rng([trial, learners, points])
            taught, tested = _drawn(actors, learners, trial)
            labels = [label for actor in taught for label in actor.observed(points, slips, rng)]
            prior = {"shipped": shipped_table, "swapped": swapped_table}.get(name)
            before = prior() if prior else shuffled_table(rng)
            after = _written(before, lessons_in(taught, labels))
            pairs = list(product(lessons_in(tested), (before, after or before)))
            both = confusions_under(pairs, _DEFAULTS).reshape(len(tested), 2, scores.CLASSES, -1)
            results.append(both.sum(axis=0))
            written.append(after is not None)
        yield from _curve_figures(
            f"{name} prior, {slips:.0%} slips, {learners} learners, {points} labels each",
            np.array(results),
            np.array(written),
        )


def _curve_figures(condition: str, results: Array, written: Array) -> Iterator[Figure]:
    kappas, alarms = scores.kappa(results), scores.false_alarm(results)
    for metric, values in {
        "written": written,
        "kappa before": kappas[:, 0],
        "kappa after": kappas[:, 1],
        "false alarm before": alarms[:, 0],
        "false alarm after": alarms[:, 1],
    }.items():
        yield Figure(condition, metric, float(values.mean()), len(values))
    if written.any():
        rises = np.diff(kappas[written])
        yield Figure(condition, "least rise in kappa", float(rises.min()), len(rises))


def _calm_children(data: Path) -> list[StandIn]:
    clips = [c for c in corpora.speechocean(data, "test") if c.traits["age"] != corpora.ADULT]
    lessons = [calm_lesson(own) for own in by_speaker(clips)]
    return [StandIn.of(each) for each in lessons if each.spans[0][1] > each.spans[0][0] + 1]


def evaluate(data: Path, parts: Iterable[str] = PARTS) -> ScoreReport:
    training = corpora.cremad(data, "train")
    calibration = corpora.calibration_speakers(training)
    clips = {
        "training": [clip for clip in training if clip.speaker not in calibration],
        "calibration": [clip for clip in training if clip.speaker in calibration],
        "test": corpora.cremad(data, "test"),
        "RAVDESS": corpora.ravdess(data),
    }

    @cache
    def cast(name: str) -> list[StandIn]:
        log.info("playing the %s actors' lessons", name)
        return [StandIn.of(acted_lesson(own)) for own in by_speaker(clips[name])]

    report = ScoreReport()
    unheard = cast("calibration") + cast("test") + cast("RAVDESS")  # by the voice model
    for part in parts:
        log.info("scoring: %s", part)
        if part == "recovery":
            calm, ravdess = _calm_children(data), cast("RAVDESS")
            taught = cast("training") + cast("calibration")
            report.figures += recovery("CREMA-D", taught, cast("test"), calm)
            report.figures += recovery("RAVDESS", ravdess[:12], ravdess[12:], calm)
        elif part == "shuffled":
            report.figures += on_shuffled_labels(unheard, _SHUFFLED_TRIALS)
        else:
            report.figures += learning_curve(unheard, _CURVE_TRIALS)
    return report
