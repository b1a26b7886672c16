import json
from itertools import pairwise

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from affectd.common.errors import InputError
from affectd.protocol.events import CueExpressions, envelope
from affectd.protocol.labels import STATES, Attention, Basis, State
from affectd.protocol.pad import NamedEmotion
from affectd.protocol.topics import Address
from affectd.tutor.client.delivery import Delivery
from affectd.tutor.feedback.rules import DEFAULT_RULES, Advisor, Kind, load_rules
from support.builders import NOW, bare_engine, drive, expression
from support.programs import affectd, assert_refused, json_lines

UNIT = Address("school", "desk")
BLANK = bare_engine().emotion()
RULES = load_rules()
ONE_RULE = '[rules.mine]\nstate = "bored"\nfor_s = 10\naction = "break"\nmessage = "Rest."\n'


def deliver(emotion, late=False):
    return Delivery(event=envelope(UNIT, "ada", NOW, emotion), unit=UNIT, missed=0, late=late)


def lesson(*spells, **fields):
    """An event every 5 s, for spells of (state, seconds)."""
    emotions, fields = [], {"confidence": 0.7, "attention": Attention.ON_SCREEN} | fields
    for state, seconds in spells:
        for since_s in range(0, seconds, 5):
            timing = {"seq": len(emotions), "offset_s": 5.0 * len(emotions), "since_s": since_s}
            emotions.append(replace(BLANK, state=State(state), **timing, **fields))
    return emotions


def advice(emotions, advisor=None, late=False):
    advisor = advisor or Advisor(RULES)
    actions = [advisor.observe(deliver(emotion, late)) for emotion in emotions]
    return [(action.offset_s, action.action) for action in actions if action]


def test_brief_confusion_is_left_alone_and_lasting_confusion_is_not():
    assert advice(lesson(("confused", 85), ("interested", 10), ("confused", 85))) == []
    assert advice(lesson(("confused", 310))) == [
        (90, "hint"),
        (180, "worked_example"),
        (300, "tell_teacher"),
    ]


def test_help_with_frustration_escalates():
    assert advice(lesson(("frustrated", 250))) == [
        (30, "encouragement"),
        (90, "calming_stimulus"),
        (120, "tell_teacher"),
        (240, "break"),
    ]


@pytest.mark.parametrize(
    ("outcomes", "action"),
    [
        ("right right right", "harder_task"),
        ("wrong hint wrong", "easier_task"),
        ("wrong hint skipped wrong", "easier_task"),
        ("skipped skipped skipped", "activating_stimulus"),
        ("right right wrong right", "activating_stimulus"),
    ],
)
def test_the_answer_to_boredom_depends_on_the_answers(outcomes, action):
    advisor = Advisor()
    for outcome in outcomes.split():
        advisor.task("lesson", outcome)
    assert advice(lesson(("bored", 60)), advisor) == [(45, action)]


def test_during_a_test_only_the_teacher_is_told():
    advisor = Advisor()
    advisor.task("lesson", kind="test")
    assert advice(lesson(("frustrated", 200)), advisor) == [(120, "tell_teacher")]


@pytest.mark.parametrize(
    "fields",
    [{"confidence": 0.36}, {"attention": Attention.ABSENT}, {"expressions": CueExpressions()}],
)
def test_doubt_absence_and_acting_call_for_nothing(fields):
    assert advice(lesson(("frustrated", 400), **fields)) == []


def test_late_events_call_for_nothing_but_count_toward_the_duration():
    advisor, emotions = Advisor(), lesson(("frustrated", 60))
    assert advice(emotions[:-1], advisor, late=True) == []
    assert advice(emotions[-1:], advisor) == [(55, "encouragement")]


def test_a_short_doubt_does_not_end_a_spell_but_a_long_one_does():
    assert advice(lesson(("bored", 30), ("unknown", 10), ("bored", 30)))[0][0] == 55
    assert advice(lesson(("bored", 30), ("unknown", 20), ("bored", 30))) == []


def test_a_pause_is_not_time_in_the_state():
    emotions = lesson(("frustrated", 20))
    resumed = replace(emotions[-1], seq=4, offset_s=600, since_s=600)
    assert advice([*emotions, resumed]) == []


def test_a_tutor_that_joins_late_takes_the_units_word_for_the_duration():
    assert advice(lesson(("bored", 60))[-1:]) == [(55, "activating_stimulus")]


def test_renewed_reports_are_one_spell():
    emotions = lesson(*[("frustrated", 50)] * 3, basis=Basis.SELF_REPORT)
    assert (120, "tell_teacher") in advice(emotions)


@pytest.mark.parametrize("named", ["confused", "frustrated", "bored"])
def test_one_report_on_a_unit_without_sensors_gets_one_answer(named):
    engine = bare_engine()
    engine.report(NamedEmotion(named).point)
    assert len(advice(drive(engine, 200))) == 1


def test_the_real_engines_frustration_gets_help():
    def angry(time_s):
        return {"face": expression(time_s, "angry")}

    assert [action for _, action in advice(drive(bare_engine(), 60, angry))] == ["encouragement"]


@given(
    st.lists(st.tuples(st.sampled_from(State), st.integers(5, 400)), max_size=8),
    st.integers(1, 3),
)
def test_quiet_times_and_cool_downs_hold_whatever_happens(spells, repeats):
    advisor, emotions = Advisor(RULES), lesson(*spells)
    seen = [(e, advisor.observe(deliver(e))) for e in emotions for _ in range(repeats)]
    actions = [action for _, action in seen if action]
    assert all(RULES.rules[a.rule].state == e.state for e, a in seen if a)
    assert [(a.offset_s, a.action) for a in actions] == advice(emotions)
    spoken = [a.offset_s for a in actions if a.action is not Kind.TELL_TEACHER]
    assert all(b - a >= RULES.quiet_s for a, b in pairwise(spoken))
    for name, rule in RULES.rules.items():
        times = [a.offset_s for a in actions if a.rule == name]
        assert all(b - a >= rule.cooldown_s for a, b in pairwise(times))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (ONE_RULE.replace("bored", "unknown"), r":2: rules.mine.state: .*\"bored\""),
        (ONE_RULE.replace("break", "nap"), r":4: rules.mine.action: .*\"hint\""),
        (ONE_RULE + "cooldown = 3", r":6: .*did you mean 'cooldown_s'"),
        (ONE_RULE + 'after = ["other"]', "rules.mine.after: other is no other rule"),
    ],
)
def test_a_faulty_rule_is_named(tmp_path, text, words):
    (tmp_path / "rules.toml").write_text(text)
    with pytest.raises(InputError, match=words):
        load_rules(tmp_path / "rules.toml")


def test_rules_saved_by_notepad_are_the_same(tmp_path):
    (tmp_path / "r.toml").write_text(DEFAULT_RULES.read_text(), "utf-8-sig", newline="\r\n")
    assert load_rules(tmp_path / "r.toml") == RULES


def write_log(path, emotions):
    path.write_bytes(b"".join(msgspec.json.encode(deliver(e).event) + b"\n" for e in emotions))
    return path


def test_a_dry_run_prints_what_would_have_been_done(tmp_path):
    log = write_log(tmp_path / "events.jsonl", lesson(("bored", 60)))
    (tmp_path / "mine.toml").write_text(ONE_RULE)
    (action,) = json_lines(affectd("rules", log, "--rules", tmp_path / "mine.toml", "--json"))
    assert (action["offset_s"], action["rule"], action["message"]) == (10, "mine", "Rest.")
    assert "harder_task" in affectd("rules", log, "--outcomes", "right,right,right").stdout
    assert affectd("rules", log, "--task", "test").stdout == ""


def test_the_template_is_a_valid_rules_file(tmp_path):
    (tmp_path / "mine.toml").write_text(affectd("rules", "--template").stdout)
    assert f"{len(RULES.rules)} rules" in affectd("rules", "--rules", tmp_path / "mine.toml").stdout


def test_a_log_that_is_none_is_refused(tmp_path):
    (tmp_path / "log").write_text(json.dumps({"state": "bored"}))
    assert_refused(affectd("rules", tmp_path / "log"), tmp_path / "log")


def test_an_export_gives_the_same_actions_however_it_is_sorted(tmp_path):
    emotions = lesson(("neutral", 20), ("frustrated", 130))
    rows = [
        f"l1;ada;{e.seq};{e.offset_s};{e.since_s};{e.state};personal;no;0;0,3;0;0,7;0"
        for e in emotions
    ]
    header = "lesson;subject;seq;offset_s;since_s;state;basis;acted;" + ";".join(STATES)
    (tmp_path / "export.csv").write_text("\r\n".join([header, *rows[::-1]]))
    actions = json_lines(affectd("rules", tmp_path / "export.csv", "--json"))
    assert len(actions) == 3
    assert [(a["offset_s"], a["action"]) for a in actions] == advice(emotions)
