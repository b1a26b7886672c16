"""One flat record for each second of a lesson: the event, the evidence and the plain measures.

A record is a snapshot at the end of its second. A value that is not known is left out,
and so is a cue that the lesson has weighted to zero.
It holds no picture, sound, EEG sample, landmark or embedding.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import asdict

from affectd.common.evidence import Evidence
from affectd.protocol.events import Emotion

if TYPE_CHECKING:
    from affectd.unit.engine.engine import Engine

Second = dict[str, Any]
"""Numbers, text and booleans by column name. `affectd.study.columns` describes each column."""

SHARE_DECIMALS = 4


class RecordedEvidence(NamedTuple):
    """A row's evidence before fading and damping. Its likeliest label has led since `since_s`."""

    evidence: Evidence
    since_s: float


def second_of(engine: "Engine") -> Second:
    """Returns the record of this moment. Call it from `Engine.on_second`."""
    now_s = engine.now_s
    second = _event_fields(engine.emotion())
    for held in (each for each in engine.fuser.present if each.row.cue not in engine.muted):
        name, evidence = held.name, held.evidence
        for label, probability in evidence.probabilities.items():
            second[f"{name}_{label}"] = _rounded(probability, SHARE_DECIMALS)
        second[f"{name}_quality"] = _rounded(evidence.quality, SHARE_DECIMALS)
        second[f"{name}_age_s"] = _rounded(now_s - evidence.time_s, 2)
        second[f"{name}_lasted_s"] = _rounded(now_s - held.since_s, 2)
    for name, value in engine.perception.measures(now_s).items():
        second[name] = _rounded(value, 1 if name.endswith("_deg") else SHARE_DECIMALS)
    return second


def evidence_in(second: Second, fed: Mapping[str, Sequence[str]]) -> dict[str, RecordedEvidence]:
    """Returns the evidence that fusion held at a record's time. `fed` is `rows_fed()`."""
    now_s, found = second["offset_s"], {}
    for name, labels in fed.items():
        if (quality := second.get(f"{name}_quality")) is None:
            continue
        said = {label: second[key] for label in labels if (key := f"{name}_{label}") in second}
        if said:
            evidence = Evidence(now_s - second.get(f"{name}_age_s", 0.0), said, quality)
            found[name] = RecordedEvidence(evidence, now_s - second.get(f"{name}_lasted_s", 0.0))
    return found


def _event_fields(emotion: Emotion) -> Second:
    second = {
        "lesson": emotion.lesson,
        "seq": round(emotion.offset_s) - 1,
        "offset_s": emotion.offset_s,
        "state": emotion.state.value,
        "confidence": emotion.confidence,
        "since_s": emotion.since_s,
        "basis": emotion.basis.value,
        **asdict(emotion.states),
        "expression": emotion.expression.value,
        "attention": emotion.attention.value,
        **asdict(emotion.pad),
        "wants_report": emotion.wants_report,
        "acted": emotion.pretended,
    }
    if emotion.cues:
        second["cues"] = " ".join(emotion.cues)
    if emotion.learning_emotion:
        second["learning_emotion"] = emotion.learning_emotion.value
    return second


def _rounded(value: float, decimals: int) -> float:
    return round(float(value), decimals) + 0.0  # never -0.0
