import pytest

from affectd.common.samples import TaskResult
from affectd.cues.activity import ActivityCue


def after(outcomes, time_on_task_s=20, gap_s=20):
    cue = ActivityCue()
    for index, outcome in enumerate(outcomes.split()):
        evidence = cue.observe(TaskResult(index * gap_s, outcome, time_on_task_s))["activity"]
    return max(evidence.probabilities, key=evidence.probabilities.get), evidence.quality


@pytest.mark.parametrize(
    ("outcomes", "options", "activity"),
    [
        ("right right", {}, "succeeding"),
        ("right hint", {}, "struggling"),
        ("wrong hint wrong", {}, "stuck"),
        ("wrong hint wrong right", {}, "succeeding"),
        ("wrong", {"time_on_task_s": 300}, "stuck"),
        ("skipped skipped skipped skipped", {}, "struggling"),
        ("wrong wrong skipped wrong", {}, "stuck"),
        ("skipped skipped", {"time_on_task_s": 1}, "guessing"),
        ("wrong wrong", {"time_on_task_s": 1}, "guessing"),
        ("wrong", {"time_on_task_s": None}, "struggling"),
        ("wrong wrong wrong", {"gap_s": 600}, "struggling"),
    ],
)
def test_outcomes_suggest_an_activity(outcomes, options, activity):
    assert after(outcomes, **options)[0] == activity


def test_one_outcome_says_little():
    assert after("right")[1] < 0.3 < 0.7 < after("right right right")[1]
