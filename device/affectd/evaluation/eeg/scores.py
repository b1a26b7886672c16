"""Scores the effort model on eegmat, each person by the head that never saw them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from affectd.common.electrodes import CYTON_SITES
from affectd.common.samples import EegBlock
from affectd.cues.eeg.cue import EegCue
from affectd.cues.eeg.effort import EffortModel
from affectd.cues.eeg.spectrum import named_bands
from affectd.evaluation.eeg.corpora import EegRecording, load_eegmat, windows
from affectd.inference.models import manifest
from affectd.learner.eeg_baseline import BASELINE_S
from affectd.scoring import metrics
from affectd.scoring.report import Confusion, Figure, ScoreReport

MONTAGES = {
    "11 channels": (),
    "Cyton's 8": CYTON_SITES,
    "Fp1 and Fp2": ("Fp1", "Fp2"),
    "Cz": ("Cz",),
}
WINDOWS_IN_10_S = 5

People = list[tuple[EegRecording, EegRecording]]
Trial = tuple[str, EegBlock | None, EegBlock, EegBlock]  # person, baseline, rest, task


def _efforts(trials: Sequence[Trial]) -> Iterator[tuple[str, int, metrics.Array]]:
    """The effort in each window of each stretch; NaN where the window is unusable."""
    trained_on = manifest()["eeg"]["labels"]
    for person, baseline, *stretches in trials:
        cue = EegCue(EffortModel(without=person if person in trained_on else None))
        if baseline:
            cue.take_baseline()
            cue.observe(baseline)
            cue.end_baseline()
        for label, stretch in enumerate(stretches):
            yield person, label, np.array([r.effort for r in cue.read(stretch)], float)


def _score(
    report: ScoreReport, condition: str, trials: Sequence[Trial], *, full: bool = False
) -> None:
    stretches = list(_efforts(trials))
    for name, span in (("AUC, 2 s", 1), ("AUC, 10 s", WINDOWS_IN_10_S)):
        rows = [
            (person, label, np.nanmean(run))
            for person, label, efforts in stretches
            for run in efforts[: len(efforts) // span * span].reshape(-1, span)
            if not np.isnan(run).all()
        ]
        people, truth, effort = (np.array(column) for column in zip(*rows, strict=True))
        spread = metrics.interval(metrics.auc, truth, effort, people)
        report.figures.append(
            Figure(condition, name, metrics.auc(truth, effort), len(rows), spread)
        )
        if full and span == 1:
            guess, total = (effort > 0.5).astype(int), sum(len(e) for *_, e in stretches)
            error = metrics.calibration_error(truth, np.c_[1 - effort, effort])
            report.figures += [
                Figure(
                    condition,
                    "balanced accuracy",
                    metrics.balanced_accuracy(truth, guess),
                    len(rows),
                ),
                Figure(condition, "calibration error", error, len(rows)),
                Figure(condition, "usable windows", len(rows) / total, total),
            ]
            counts = metrics.confusion(truth, guess, 2)
            report.confusions.append(Confusion("eeg-effort", ("rest", "arithmetic"), counts))


def _nora(people: People) -> Iterator[Figure]:
    """NORA's classifier under its own protocol, and under two that show what that one measures."""
    from sklearn.model_selection import KFold, LeaveOneGroupOut, cross_val_predict
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    stretches = [
        stretch for rest, task in people for stretch in (rest.part(BASELINE_S), task.signal)
    ]
    rows = [
        (
            np.log(
                [[*named_bands(window.powers.at(s)).values()] for s in stretch.channels]
            ).ravel(),
            index,
        )
        for index, stretch in enumerate(stretches)
        for window in windows(stretch)
        if len(window.powers.sites) == len(stretch.channels)
    ]
    bands, recording = (np.array(column) for column in zip(*rows, strict=True))
    real = np.arange(len(stretches)) % 2
    shuffled = np.random.default_rng(0).permutation(real)
    at_random = list(KFold(10, shuffle=True, random_state=0).split(bands))
    by_person = list(LeaveOneGroupOut().split(bands, groups=recording // 2))
    protocols = {
        "kNN, random split of windows": (real, at_random),
        "kNN, random split, labels shuffled": (shuffled, at_random),
        "kNN, people left out": (real, by_person),
    }
    for condition, (labels, splits) in protocols.items():
        knn, truth = make_pipeline(StandardScaler(), KNeighborsClassifier()), labels[recording]
        effort = cross_val_predict(knn, bands, truth, cv=splits, method="predict_proba")[:, 1]
        yield Figure(condition, "AUC, 2 s", metrics.auc(truth, effort), len(truth))


def evaluate(data: Path) -> ScoreReport:
    people, report = load_eegmat(data), ScoreReport()
    for name, sites in MONTAGES.items():
        trials: list[Trial] = [
            (
                r.person,
                r.part(0, BASELINE_S, sites),
                r.part(BASELINE_S, sites=sites),
                t.part(0, sites=sites),
            )
            for r, t in people
        ]
        _score(report, f"{name}, rest baseline", trials, full=not sites)
    trials = [(r.person, None, r.part(BASELINE_S), t.signal) for r, t in people]
    _score(report, "11 channels, no baseline", trials)
    # A model that only noticed "not the baseline's recording" would fall below 0.5 here.
    trials = [(r.person, t.part(0, 30), r.part(BASELINE_S), t.part(30)) for r, t in people]
    _score(report, "control: baseline from the task", trials)
    report.figures += _nora(people)
    return report
