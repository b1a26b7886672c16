"""What a fit learns, and when it is accepted. All the data is synthetic."""

import numpy as np
import pytest

from affectd.fusion.table import shipped_table
from affectd.protocol.labels import STATES, State
from affectd.settings.fusion import FusionSettings
from affectd.study.fitting import scores
from affectd.study.fitting.examples import examples_of
from affectd.study.fitting.fit import TableFit, confusions_under, fit_table
from affectd.study.fitting.folds import Folds
from affectd.study.fitting.lessons import with_labels
from affectd.study.fitting.pooling import Pool
from affectd.study.fitting.verdict import judge
from affectd.study.labels import Label
from support.made_up_study import UNLIKE, made_up_study

PRIOR, DEFAULTS = shipped_table(), FusionSettings()


def lessons_of(study, labels=None):
    return with_labels(PRIOR, study.tabled, labels or study.labels)


def fitted(study, labels=None):
    return fit_table(PRIOR, DEFAULTS, lessons_of(study, labels))


def test_labels_quite_unlike_the_prior_are_learnt_and_rows_without_evidence_stay():
    fit = fitted(made_up_study(rows=("face", "brow")))
    assert judge(fit).accepted
    face = fit.table.cues["face"].labels
    assert [np.argmax(face[label].states) for label in UNLIKE] == list(range(len(STATES)))
    assert fit.table.cues["voice"] == PRIOR.cues["voice"]
    others = lessons_of(made_up_study(seed=1, slips=0, rows=("face", "brow")))
    confusion = confusions_under([(each, fit.table) for each in others], DEFAULTS).sum(axis=0)
    assert scores.kappa(confusion) > 0.8
    assert scores.false_alarm(confusion) < 0.05


def test_learning_only_how_common_each_state_is_does_not_count():
    fit = fitted(made_up_study(mix=(0.85, 0.05, 0.04, 0.03, 0.03), slips=1))
    accuracy = scores.SCORES["accuracy"](fit.confusions.sum(axis=0))
    assert accuracy[1] > accuracy[0] + 0.2
    assert "does not beat chance" in judge(fit).reason


def test_a_table_that_is_already_right_is_kept():
    study = made_up_study(slips=0)
    table = fitted(study).table
    other = made_up_study(slips=0, seed=2)
    verdict = judge(fit_table(table, DEFAULTS, lessons_of(other)))
    assert not verdict.accepted
    assert "prior" in verdict.reason


def test_a_folds_table_does_not_depend_on_that_folds_labels():
    study = made_up_study()
    changed = [
        label._replace(state=State.BORED) if label.subject in ("pupil000", "pupil005") else label
        for label in study.labels
    ]
    choices = []
    for labels in (study.labels, changed):
        learners = [[lesson] for lesson in lessons_of(study, labels)]
        folds = Folds(Pool.of(PRIOR, ["face"]), examples_of(learners, 8), 0.35, False)
        choices.append(folds.choose(0))
    assert choices[0].pool.shares == pytest.approx(choices[1].pool.shares, abs=1e-9)
    assert (choices[0].pull, choices[0].threshold) == (choices[1].pull, choices[1].threshold)


def test_raters_share_a_second_and_a_long_span_is_worth_the_root_of_its_length():
    study, key = made_up_study(learners=1), ("pupil000", "maths000")
    study.tabled[key]["acted"] = np.arange(150) >= 140
    labels = [
        Label(*key, "a", 10, 10, State.BORED),
        Label(*key, "b", 10, 10, State.NEUTRAL),
        *(Label(*key, "a", at, at + 1, State.CONFUSED) for at in range(20, 100)),
        Label(*key, "a", 149, 149, State.FRUSTRATED),
    ]
    (lesson,) = lessons_of(study, labels)
    assert lesson.votes.sum(axis=1).tolist() == [0, 2.5, 80, 0, 2.5]
    assert (lesson.worth[:20].sum(), lesson.worth[20:].sum()) == pytest.approx((1, 4))


def confusions(*learners):
    """Each learner is the share right, and the share of false alarms, before and after."""
    found = np.zeros((len(learners), 2, 6, 6))
    for pair, rates in zip(found, learners, strict=True):
        for confusion, (right, alarms) in zip(pair, rates, strict=True):
            confusion[1, [1, 4]] = 100 * (1 - alarms), 100 * alarms
            confusion[4, [4, 1]] = 50 * right, 50 * (1 - right)
    return found


SAME, BETTER = ((0.3, 0.02), (0.3, 0.02)), ((0.3, 0.02), (0.9, 0.02))


@pytest.mark.parametrize(
    ("learners", "words"),
    [
        ([BETTER] * 6, "beats chance and the prior"),
        ([BETTER] * 5, "Label at least 6 learners"),
        ([BETTER] * 2 + [SAME] * 6, "may be luck"),
        ([((0.3, 0.02), (0.8, 0.3))] * 8, "no better than the prior"),
        ([((0, 0.9), (0, 0))] * 8, "does not beat chance"),
    ],
)
def test_a_table_must_gain_across_learners_and_pay_for_its_false_alarms(learners, words):
    counts = np.tile([0, 20, 0, 0, 10], (len(learners), 1))
    verdict = judge(TableFit(PRIOR, 1, confusions(*learners), counts, len(learners), ["face"]))
    assert words in f"{verdict.reason} {verdict.needed}"
    assert verdict.accepted == words.startswith("beats")


def test_kappa_does_not_depend_on_how_many_of_the_labels_are_calm():
    confusion = confusions(BETTER)[0, 1]
    mostly_troubled = confusion * np.array([1, 0.2, 1, 1, 1, 1])[:, None]
    assert scores.kappa(mostly_troubled) == pytest.approx(scores.kappa(confusion))
