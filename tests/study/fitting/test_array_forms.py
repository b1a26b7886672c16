"""Fitting works on arrays. These tests hold its results equal to those of the daemon's fusion."""

import numpy as np
import pytest
from msgspec.structs import replace

from affectd.common.evidence import Evidence
from affectd.cues.catalogue import rows_fed
from affectd.fusion.fuser import Fuser
from affectd.fusion.table import shipped_table
from affectd.protocol.labels import State
from affectd.settings.fusion import FusionSettings
from affectd.study.fitting.hearing import hear, rows_in
from affectd.study.fitting.likelihood import LabelLoss, no_shift
from affectd.study.fitting.pooling import Pool
from affectd.study.fitting.settling import READ_AFTER, TICKS, Lane, settle
from affectd.unit.config import Config
from affectd.unit.engine.engine import Engine
from affectd.unit.engine.seconds import evidence_in, second_of


def random_table(rng):
    table = shipped_table()
    rows = {
        name: replace(
            row,
            weight=float(rng.choice([0, 0.5, 1, 3])),
            labels={
                key: replace(label, states=tuple(rng.dirichlet([0.7] * 5) + 0.001))
                for key, label in row.labels.items()
            },
        )
        for name, row in table.cues.items()
    }
    dynamics = replace(table.dynamics, drift_s=rng.uniform(3, 45))
    threshold = rng.uniform(0.25, 0.6)
    return replace(table, cues=rows, dynamics=dynamics, format=3, min_confidence=threshold)


def random_readings(rng, steps, rate):
    """Yields readings. Each row comes and goes, and keeps to one opinion for a while."""
    fed = [item for item in rows_fed().items() if item[0] == "face" or rng.random() < 0.5]
    said, speaks, fickle = {}, {}, rng.choice([0.1, 0.7]) / rate
    for step in range(1, steps + 1):
        for name, labels in fed:
            if name not in said or rng.random() < fickle:
                shares = rng.dirichlet([0.3 if x != "absent" else 0.05 for x in (*labels, "none")])
                shares = (shares * 0.98 + 0.002).round(4)[:-1]
                said[name] = dict(zip(labels, shares.tolist(), strict=True))
            if rng.random() < 0.15 / rate:
                speaks[name] = rng.random() < 0.6
        now_s = step / rate
        yield (
            now_s,
            {
                name: Evidence(now_s - rng.integers(3) / 8, said[name], rng.integers(21) / 20)
                for name in said
                if speaks.get(name)
            },
        )


def as_columns(seconds):
    names = {name for each in seconds for name, cell in each.items() if not isinstance(cell, str)}
    return {name: np.array([each.get(name, np.nan) for each in seconds], float) for name in names}


def as_second(now_s, readings):
    second = {"offset_s": now_s}
    for name, evidence in readings.items():
        second |= {f"{name}_{label}": p for label, p in evidence.probabilities.items()}
        second |= {f"{name}_quality": evidence.quality, f"{name}_age_s": now_s - evidence.time_s}
    return second


def lane_of(table, columns):
    rows = rows_in(table, [columns])
    hearing = hear(table, rows, columns)
    return Lane(Pool.of(table, rows)(hearing), hearing.heard, table.min_confidence)


@pytest.mark.parametrize("seed", range(8))
def test_each_second_gets_the_state_that_the_fuser_gives_it(seed):
    rng = np.random.default_rng(seed)
    table, lanes, expected = random_table(rng), [], []
    table.cues["face"] = replace(table.cues["face"], weight=1.5)
    for length in (40, 110, 70):
        table = replace(table, min_confidence=rng.uniform(0.25, 0.5))
        seconds = [as_second(*each) for each in random_readings(rng, length, rate=1)]
        fuser, pooled, states = Fuser(table, FusionSettings(), {}), [], []
        for second in seconds:
            found = evidence_in(second, rows_fed())
            fuser.post({name: each.evidence for name, each in found.items()}, second["offset_s"])
            for tick in range(1, TICKS + 1):
                fuser.tick(second["offset_s"])
                states += [list(State).index(fuser.state.label)] * (tick == READ_AFTER)
            pooled.append(fuser.population)
        lanes.append(lane_of(table, as_columns(seconds)))
        expected.append(states)
        assert pytest.approx(np.array(pooled), abs=1e-4) == lanes[-1].pooled.T
    assert [each.tolist() for each in settle(table.dynamics, lanes)] == expected
    assert len(set().union(*expected)) > 2


@pytest.mark.parametrize("seed", range(3))
def test_the_engines_table_gives_back_what_the_engine_pooled(seed):
    engine, seconds, pooled = Engine("lesson", Config(), set()), [], []

    def keep(engine):
        seconds.append(second_of(engine))
        pooled.append(engine.fuser.population)

    engine.on_second = keep
    for now_s, readings in random_readings(np.random.default_rng(seed), 400, rate=5):
        engine.advance(now_s)
        engine.post(readings, now_s)
    lane = lane_of(shipped_table(), as_columns(seconds))
    assert pytest.approx(np.array(pooled), abs=0.01) == lane.pooled.T  # the table is rounded


def test_the_gradient_is_that_of_the_loss():
    rng, table = np.random.default_rng(1), shipped_table()
    columns = as_columns([as_second(*each) for each in random_readings(rng, 60, rate=1)])
    rows = rows_in(table, [columns])
    prior, hearing = Pool.of(table, rows), hear(table, rows, columns)
    loss = LabelLoss(prior, hearing, rng.dirichlet([1] * 5, 60).T)
    point = rng.normal(0, 0.5, no_shift(prior).shape)
    measured = [
        (
            loss.at(point + step, hearing.quality, 0.3)[0]
            - loss.at(point - step, hearing.quality, 0.3)[0]
        )
        / 0.02
        for step in np.eye(len(point)) * 0.01
    ]
    assert loss.at(point, hearing.quality, 0.3)[1] == pytest.approx(measured, abs=0.005)
