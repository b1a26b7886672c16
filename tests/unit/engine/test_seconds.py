import pytest

from affectd.common.evidence import Evidence
from affectd.common.samples import Frame
from affectd.cues.catalogue import rows_fed
from affectd.cues.measures import MEASURES
from affectd.protocol.labels import SensorKind
from affectd.study.columns import columns
from affectd.unit.config import Config
from affectd.unit.engine.engine import Engine
from affectd.unit.engine.seconds import evidence_in, second_of
from support.builders import bare_engine, drive, expression
from support.scenes import room, seated


def recorded(engine):
    seconds = []
    engine.on_second = lambda engine: seconds.append(second_of(engine))
    return seconds


def test_every_second_has_a_record_also_across_a_hole_in_the_samples():
    engine = bare_engine()
    seconds = recorded(engine)
    engine.advance(12.5)
    assert [(s["seq"], s["offset_s"]) for s in seconds] == [(n, n + 1) for n in range(12)]
    assert {s["state"] for s in seconds} == {"unknown"}
    assert not any(evidence_in(s, rows_fed()) for s in seconds)


def test_a_second_takes_no_measure_from_a_frame_that_was_read_far_ahead(portrait):
    engine, picture = Engine("l", Config(), {SensorKind.CAMERA}), seated(portrait)
    seconds = recorded(engine)
    for read in [engine.perception.read_ahead(Frame(n / 10, picture)) for n in range(33)]:
        engine.feed(read)
    assert ["sign_yawn" in each for each in seconds] == [False, False, True]


def test_a_record_gives_back_the_evidence_that_fusion_held():
    engine = bare_engine()
    seconds = recorded(engine)
    voice = expression(1.5, "angry", quality=0.7)
    engine.advance(1.5)
    engine.post({"voice": voice}, 1.5)
    drive(engine, 5, lambda time_s: {"brow": Evidence(time_s, {"lowered": 0.9}, 0.8)})
    found = evidence_in(seconds[5], rows_fed())
    assert found.keys() == {"voice", "brow"}
    assert (found["voice"].evidence.time_s, found["voice"].evidence.quality) == (1.5, 0.7)
    assert found["voice"].evidence.probabilities == pytest.approx(voice.probabilities, abs=1e-4)
    assert found["brow"].since_s == pytest.approx(1.5, abs=0.11)
    engine.advance(10)
    assert "voice_quality" not in seconds[-1]


def test_measures_are_there_while_a_face_is_and_every_key_is_a_column(portrait):
    engine = Engine("lesson", Config(), {SensorKind.CAMERA})
    seconds, there, gone = recorded(engine), seated(portrait), room()
    for step in range(31):
        engine.feed(Frame(step / 10, there if step <= 20 else gone))
    assert MEASURES.keys() <= seconds[1].keys() <= {column.name for column in columns()}
    assert seconds[1]["head_x"] == pytest.approx(0.5, abs=0.1)
    assert not MEASURES.keys() & seconds[2].keys()
