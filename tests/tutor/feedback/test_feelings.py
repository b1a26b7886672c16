"""A learner's own report is never taken for another feeling, nor an imagined one for real."""

import pytest

from affectd.protocol.labels import State
from affectd.study.pilot import spans_in
from affectd.tutor.client.xapi import to_xapi
from affectd.tutor.feedback.feelings import DISTRESS, WORDS, ReportedMood, mood_at, word_at
from affectd.tutor.feedback.rules import Kind
from support.builders import bare_engine, drive
from tutor.feedback.test_rules import RULES, advice, deliver, write_log

UPSET = ["angry", "anxious", "contempt", "disgusted", "fearful", "sad", "shamed"]


def reporting(*words, imagined=False, every_s=100):
    engine = bare_engine()
    emotions = drive(engine, 5)
    for word in words:
        engine.report(WORDS[word], imagined=imagined)
        emotions += engine.advance(engine.now_s + every_s)
    return emotions


def test_each_word_is_itself_and_only_distress_counts_as_distress():
    assert [word_at(point) for point in WORDS.values()] == list(WORDS)
    distress = {word for word, point in WORDS.items() if mood_at(point) in DISTRESS}
    assert distress == {*UPSET, "frustrated"}


def test_the_unhappy_figures_are_always_distress_and_the_happy_ones_never():
    ratings = [step / 4 for step in range(-4, 5)]
    for pleasure in (-1, -0.75, -0.5, 0.25, 0.5, 0.75, 1):
        moods = {mood_at((pleasure, a, d)) in DISTRESS for a in ratings for d in ratings}
        assert moods == {pleasure < 0}
    assert mood_at((0, 0, 0)) is ReportedMood.FINE


@pytest.mark.parametrize("word", UPSET)
def test_an_upset_learner_is_calmed_and_never_told_to_stretch_or_keep_at_it(word):
    assert [action for _, action in advice(reporting(word))] == ["calming_stimulus"]


def test_a_second_report_within_the_cool_down_is_answered_too():
    assert len(advice(reporting("frustrated", "frustrated"))) == 2


def test_an_imagined_feeling_is_marked_and_calls_for_nothing(tmp_path):
    emotions = reporting(*["frustrated"] * 5, imagined=True, every_s=40)
    assert {e.imagined for e in emotions if e.state is State.FRUSTRATED} == {True}
    assert advice(emotions) == []
    (lesson,) = spans_in([write_log(tmp_path / "log.jsonl", emotions)])
    assert lesson.reports == []
    statement = to_xapi(deliver(emotions[-1]).event, "https://school.example")
    assert statement["verb"]["display"] == {"en": "imagined"}


def test_every_default_message_for_a_learner_is_also_in_spanish():
    spoken = [rule for rule in RULES.rules.values() if rule.action is not Kind.TELL_TEACHER]
    assert {tuple(rule.translations) for rule in spoken} == {("es",)}
