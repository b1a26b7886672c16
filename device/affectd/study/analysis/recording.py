"""What is known about a recording before it is analysed, and how its lesson gets a name."""

import hashlib
import logging
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec import structs

from affectd.common.errors import InputError
from affectd.protocol.events import Emotion, Event, envelope
from affectd.protocol.schema import ID_PATTERN
from affectd.protocol.topics import Address
from affectd.unit.engine.seconds import Second

log = logging.getLogger(__name__)

MAX_OFFSET_S = 24 * 3600
_NO_START = datetime.fromtimestamp(0, UTC)  # counting from 1970 keeps two runs identical


@dataclass(frozen=True)
class Recording:
    """One learner in one lesson. Times are seconds on the lesson's clock.

    An offset says when a file begins on that clock. A video's own sound has the video's offset.
    """

    video: Path | None = None
    audio: Path | None = None
    eeg: Path | None = None
    subject: str = ""
    lesson: str = ""
    video_offset_s: float = 0.0
    audio_offset_s: float | None = None
    eeg_offset_s: float = 0.0
    eeg_stream: str = ""
    baseline_s: tuple[float, float] | None = None
    tasks: Path | None = None
    start: datetime | None = None
    groups: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        offsets_s = (self.video_offset_s, self.audio_offset_s or 0, self.eeg_offset_s)
        if not all(abs(each) <= MAX_OFFSET_S for each in (*offsets_s, *(self.baseline_s or ()))):
            raise InputError("an offset or a baseline lies more than a day from the start")
        if self.baseline_s and self.baseline_s[1] <= self.baseline_s[0]:
            raise InputError("the baseline does not end after it starts")

    @property
    def files(self) -> dict[str, Path]:
        named = {"video": self.video, "audio": self.audio, "eeg": self.eeg}
        return {kind: path for kind, path in named.items() if path}

    @property
    def main_file(self) -> Path:
        return next(iter(self.files.values()))

    def row(self, second: Second) -> Second:
        """Returns a record with this recording's names, clock time and groups."""
        row = {"subject": self.subject, **second, "lesson": self.lesson, **self.groups}
        if self.start:
            row["time"] = self.start + timedelta(seconds=second["offset_s"])
        return row

    def event(self, address: Address, emotion: Emotion) -> Event:
        """Returns the whole event. A start with no zone counts as this computer's local time."""
        time = (self.start or _NO_START) + timedelta(seconds=emotion.offset_s)
        emotion = structs.replace(emotion, lesson=as_id(self.lesson))
        return envelope(address, as_id(self.subject), time, emotion)


def as_id(name: str) -> str:
    """Returns a name in the form that events allow. Different names stay different."""
    if re.fullmatch(ID_PATTERN, name):
        return name
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", name))
    return "-".join([*re.findall("[A-Za-z0-9]+", unaccented[:48]), digest])


def printable(name: object) -> str:
    """Returns a file's name as text that can be written out, even if it is not UTF-8."""
    return str(name).encode(errors="backslashreplace").decode()


def stem_of(path: Path) -> str:
    stem = Path(path.name.removesuffix(".gz")).stem.strip() or path.name
    return unicodedata.normalize("NFC", printable(stem))


def _lesson_names(recording: Recording) -> Iterator[str]:
    """Yields ever longer names for a lesson, for as long as others have the same."""
    if recording.lesson:
        yield recording.lesson
        yield f"{recording.subject}-{recording.lesson}"
        return
    path = Path(os.path.abspath(recording.main_file))
    yield (name := stem_of(path))
    if recording.subject != name:
        yield (name := f"{recording.subject}-{name}")
    for folder in path.parents[:-1]:
        yield (name := f"{printable(folder.name)}-{name}")


def named(recordings: Sequence[Recording]) -> list[Recording]:
    """Fills in subjects and lessons from the files' names, so that no two lessons are alike."""
    stems = Counter(stem_of(each.main_file) for each in recordings if not each.subject)
    if repeated := [stem for stem, count in stems.items() if count > 1]:
        log.info(
            "files with one stem, such as %s, are taken for one learner's lessons; "
            "if they are not, name the subjects in a study list",
            repeated[0],
        )
    recordings = [
        replace(r, subject=printable(r.subject) or stem_of(r.main_file), lesson=printable(r.lesson))
        for r in recordings
    ]
    choices = [list(_lesson_names(each)) for each in recordings]
    uses = Counter(name.casefold() for names in choices for name in names)
    taken: set[str] = set()
    result = []
    for recording, names in zip(recordings, choices, strict=True):
        name = next((name for name in names if uses[name.casefold()] == 1), None)
        name = name or (names[-1] if recording.lesson else _numbered(names[0], uses, taken))
        if name.casefold() in taken:
            raise InputError(f"{recording.main_file}: a second recording of the lesson {name}")
        taken.add(name.casefold())
        result.append(replace(recording, lesson=name))
    return result


def _numbered(name: str, uses: Counter[str], taken: set[str]) -> str:
    number = 1
    while (key := f"{name}-{number}".casefold()) in taken or uses[key]:
        number += 1
    return f"{name}-{number}"
