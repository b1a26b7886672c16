"""Decides whether a fitted table is good enough to use. If not, it says why, and what is needed."""

import math
from dataclasses import dataclass, replace

import numpy as np

from affectd.protocol.labels import STATES
from affectd.scoring.metrics import Array, Score
from affectd.study.fitting import scores
from affectd.study.fitting.fit import TableFit

SIGNIFICANT = 0.025
LEAST_LEARNERS = math.ceil(-math.log2(SIGNIFICANT))  # fewer cannot reach it, even if all gain
LEAST_GAIN = 0.02
# Against a wrong prior, only this test keeps a table of noise out. The folds share their training
# data, which makes luck a little likelier than p says.
SIGNIFICANT_OVER_CHANCE = 0.01
_LEAST_CALM_LEARNERS = 3
_FEW_LABELS = 10
_STANDARD_ERRORS = 2.8  # a lead of so many passes the test four times in five
_HOPELESS = 1000  # learners
_SWAPS = 4096


@dataclass(frozen=True)
class Lead:
    """By how much one set of guesses outscores another, and the chance of that if it is no better.

    `spread` is the lead's standard deviation from learner to learner.
    """

    value: float
    p: float
    spread: float


def lead_of(score: Score, before: Array, after: Array) -> Lead:
    """Tests a lead by swapping whole learners' confusions, whose seconds are not independent."""

    def lead(first: Array, second: Array) -> Array:
        return np.asarray(np.nan_to_num(score(second) - score(first)))

    count, totals = len(before), (before.sum(axis=0), after.sum(axis=0))
    value = float(lead(*totals))
    if count < 2:
        return Lead(value, 1.0, 0.0)
    if 2**count <= _SWAPS:
        swaps = np.arange(2**count)[:, None] >> np.arange(count) & 1
    else:
        swaps = np.random.default_rng(0).integers(2, size=(_SWAPS, count))
        swaps[0] = 0
    moved = np.tensordot(swaps, after - before, 1)
    p = np.mean(lead(totals[0] + moved, totals[1] - moved) >= value - 1e-9)
    each_left_out = lead(totals[0] - before, totals[1] - after)
    return Lead(value, float(p), float((count - 1) * each_left_out.std(ddof=1)))


@dataclass(frozen=True)
class FitVerdict:
    """`needed` says what could change a refusal. `notes` name the states with few labels."""

    accepted: bool
    reason: str
    needed: str
    notes: list[str]
    p: float


def _learners_for(lead: Lead) -> float:
    return (_STANDARD_ERRORS * lead.spread / lead.value) ** 2 if lead.value > 0 else math.inf


def _more_learners(fit: TableFit, lead: Lead) -> str:
    wanted = max(math.ceil(min(_learners_for(lead), _HOPELESS)), len(fit.counts) + 2)
    return f"If the lead is real, about {wanted} learners in all would show it."


def _refusal(fit: TableFit, over_chance: Lead, over_prior: Lead) -> tuple[str, str] | None:
    learners, counts = len(fit.counts), fit.counts
    if learners < LEAST_LEARNERS:
        return (
            f"No test can pass with labels of {learners} learner{'s' * (learners > 1)}.",
            f"Label at least {LEAST_LEARNERS} learners, each under a subject of their own.",
        )
    if counts[:, scores.CALM[:-1]].any(axis=1).sum() < _LEAST_CALM_LEARNERS:
        return (
            "Too few learners have calm labels for false alarms to be measured.",
            "Label interested and neutral moments too.",
        )
    if counts.any(axis=0).sum() < 2:
        return "All the labels are of one state.", "Label moments of the other states too."
    if over_chance.p > max(SIGNIFICANT_OVER_CHANCE, 2**-learners):
        check = "Check that labels and recordings are on the same clock, and that the raters agree."
        hopeful = over_chance.value >= LEAST_GAIN and _learners_for(over_chance) < _HOPELESS
        return (
            f"The fitted table does not beat chance (p = {over_chance.p:.2g}).",
            f"{check} {_more_learners(fit, over_chance)}" if hopeful else check,
        )
    if over_prior.value < LEAST_GAIN:
        return (
            f"The fitted table is no better than the prior (gain {over_prior.value:.3f}).",
            "Keep the prior. Labels of more learners may yet find a better table.",
        )
    if over_prior.p > SIGNIFICANT:
        return (
            f"The gain of {over_prior.value:.3f} over the prior may be luck "
            f"(p = {over_prior.p:.2g}).",
            _more_learners(fit, over_prior),
        )
    return None


def judge(fit: TableFit) -> FitVerdict:
    """Accepts a table that beats both chance and the prior, on learners who were left out."""
    prior, fitted = fit.confusions[:, 0], fit.confusions[:, 1]
    over_chance = lead_of(scores.kappa, scores.by_chance(fitted), fitted)
    leads = [lead_of(score, prior, fitted) for score in (scores.kappa, scores.kappa_less_alarms)]
    over_prior = replace(min(leads, key=lambda lead: lead.value), p=max(x.p for x in leads))
    p, totals = max(over_chance.p, over_prior.p), fit.counts.sum(axis=0)
    rare = [f"{state} ({n})" for state, n in zip(STATES, totals, strict=True) if n < _FEW_LABELS]
    notes = [f"These states have too few labels to be learnt well: {', '.join(rare)}."] * bool(rare)
    if refusal := _refusal(fit, over_chance, over_prior):
        return FitVerdict(False, *refusal, notes, p)
    reason = (
        f"The fitted table beats chance and the prior (gain {over_prior.value:.3f}, p = {p:.2g})."
    )
    return FitVerdict(True, reason, "", notes, p)
