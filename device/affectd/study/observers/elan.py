"""ELAN's own files (.eaf), and its tab-delimited export with a row or a column for each tier."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, pairwise, product
from pathlib import Path
from statistics import median
from typing import NamedTuple
from xml.etree import ElementTree

from affectd.common.errors import InputError
from affectd.common.sheets import Row, TableError
from affectd.common.tables import letters
from affectd.study.observers.marks import Mark, Whose, stem_of
from affectd.study.observers.times import Stamp

# The export's time formats, in the order in which ELAN writes them.
_FORMATS = {
    "hh:mm:ss.ms": re.compile(r"\d+:\d\d:\d\d(?:[.,]\d+)?"),
    "ss.msec": re.compile(r"\d+(?:[.,]\d+)?"),
    "msec": re.compile(r"\d+(?:[.,]0)?"),
    "frames": re.compile(r"\d+:\d\d:\d\d[:;]\d\d"),
}
_FRAME_RATES = {"pal": 25, "ntsc": 30, "pal-50": 50}
# ELAN translates the part before the dash, and never the format.
_HEADING = re.compile(r"(.+) - (hh:mm:ss\.ms|ss\.msec|msec|pal|ntsc|pal-50)")
_MOST_NAMES = 3  # tier, participant and annotator
# ELAN writes a point in seconds, and none in milliseconds. A spreadsheet may add or drop it,
# which shows in the usual length of a span.
_TOO_SHORT_MS, _TOO_LONG_S = 200, 3000
_OWN_VIDEO = (("", 0.0),)  # an export has the times of the video that was annotated

Tiered = tuple[str, Mark]


def read_eaf(path: Path, own: tuple[str, ...]) -> Iterator[Tiered]:
    """Reads every tier. An annotation on a dependent tier has the times of its parent."""
    try:
        root = ElementTree.parse(path).getroot()
        if root.tag != "ANNOTATION_DOCUMENT":
            raise ValueError(f"it begins with <{root.tag[:40]}>")
        media = tuple(
            (stem_of(each.get("MEDIA_URL", "")), int(each.get("TIME_ORIGIN", 0)) / 1000)
            for each in root.iter("MEDIA_DESCRIPTOR")
        )
        spans = _eaf_spans(root)
        for tier in root.iter("TIER"):
            name = tier.get("TIER_ID", "")
            hints = (name, *own, *(video for video, _ in media))
            whose = Whose(tier.get("PARTICIPANT", "").strip(), "", hints, media)
            rater = tier.get("ANNOTATOR") or f"{path}:{name}"
            for each in tier.iterfind("ANNOTATION/*"):
                where = f"{path}: annotation {each.get('ANNOTATION_ID')}"
                word = each.findtext("ANNOTATION_VALUE", "")
                yield name, Mark(where, whose, rater, *spans[each], word)
    except (ElementTree.ParseError, LookupError, ValueError, OverflowError) as error:
        raise InputError(f"{path}: not an ELAN file with aligned times ({error})") from error


def _eaf_spans(root: ElementTree.Element) -> dict[ElementTree.Element, tuple[Stamp, Stamp]]:
    slots = {slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE") for slot in root.iter("TIME_SLOT")}
    times_s = {name: int(ms) / 1000 for name, ms in slots.items() if ms}
    aligned = {
        each: (each.get("TIME_SLOT_REF1"), each.get("TIME_SLOT_REF2"))
        for each in root.iter("ALIGNABLE_ANNOTATION")
    }
    # The parts of a subdivided span may have no times. ELAN then shows them at equal lengths.
    run: list[str | None] = []
    for first, second in aligned.values():
        run = [first] if slots[first] else run
        run.append(second)
        if slots[second]:
            step_s = (times_s[second] - times_s[run[0]]) / (len(run) - 1)
            times_s |= {slot: times_s[run[0]] + n * step_s for n, slot in enumerate(run[1:-1], 1)}
            run = []
    spans = {
        each: (Stamp(times_s[first], False), Stamp(times_s[second], False))
        for each, (first, second) in aligned.items()
    }
    by_id = {each.get("ANNOTATION_ID"): each for each in root.iterfind("TIER/ANNOTATION/*")}
    for each in root.iter("REF_ANNOTATION"):
        chain = [each]
        while chain[-1] not in spans:
            chain.append(by_id[chain[-1].get("ANNOTATION_REF")])
            if len(chain) > len(by_id):
                raise ValueError("annotations refer to each other in a ring")
        spans.update(dict.fromkeys(chain, spans[chain[-1]]))
    return spans


def _seconds(cell: str, form: str, frame_rate: int = 25) -> float:
    if not _FORMATS[form].fullmatch(cell):
        raise ValueError(f"{cell[:40]!r} is no time in the format {form}")
    parts = [float(part) for part in re.split("[:;]", cell.replace(",", "."))]
    if form == "msec":
        return parts[0] / 1000
    fraction = parts.pop() / frame_rate if form == "frames" else 0
    return sum(part * 60**power for power, part in enumerate(parts[::-1])) + fraction


def _filled(rows: Iterable[Row]) -> Iterator[Row]:
    return ((line, [c.strip() for c in cells]) for line, cells in rows if "".join(cells).strip())


def _sources(cells: Iterable[str]) -> tuple[str, ...]:
    """The .eaf file that a row came from, which an export of several files names."""
    return tuple(dict.fromkeys(stem_of(cell) for cell in cells if cell.lower().endswith(".eaf")))


def _videos(rows: Iterable[Row]) -> tuple[str, ...]:
    """The media that the export's optional first lines name."""
    found = (re.match(r'"?#(.+?) -- offset', " ".join(cells)) for _, cells in rows)
    return tuple(stem_of(match[1]) for match in found if match)


def time_headings(cells: Sequence[str]) -> dict[str, tuple[int, str]]:
    """The place and format of the first column for each of begin, end and duration."""
    found: dict[str, tuple[int, str]] = {}
    for at, cell in enumerate(cells):
        if match := _HEADING.fullmatch(cell.strip().lower()[:200]):
            found.setdefault(letters(match[1]), (at, match[2]))
    return found


def read_columns(
    path: Path, head: list[Row], rows: Iterable[Row], own: tuple[str, ...]
) -> Iterator[Tiered]:
    """Reads the export with a column for each tier. `head` ends with the headings."""
    headings, videos = head[-1][1], _videos(head)
    times = time_headings(headings)
    order = ("begintime", "endtime", "duration")  # as ELAN writes them, in whatever language
    names = ([name for name in order if name in times] if times.keys() <= set(order) else [*times])[
        :2
    ]
    tiers = {
        at: name.strip() for at, name in enumerate(headings) if not time_headings([name]) and name
    }
    for line, cells in _filled(rows):
        cells += [""] * (len(headings) - len(cells))
        try:
            start_s, end_s = (
                _seconds(
                    cells[at], form if form in _FORMATS else "frames", _FRAME_RATES.get(form, 1)
                )
                for at, form in map(times.__getitem__, names)
            )
        except ValueError as error:
            raise TableError(str(error), line) from error
        if names[1].startswith(("dur", "dauer", "duur")):
            span_s = (
                (start_s - end_s, start_s) if names[0] == "endtime" else (start_s, start_s + end_s)
            )
            start_s, end_s = span_s
        span, sources = (Stamp(start_s, False), Stamp(end_s, False)), _sources(cells)
        for at, tier in tiers.items():
            if cells[at] and not _sources([cells[at]]):
                whose = Whose("", "", (tier, *sources, *own, *videos), _OWN_VIDEO)
                rater = ":".join([str(path), *sources, tier])
                yield tier, Mark(f"{path}:{line}", whose, rater, *span, cells[at])


class RowLayout(NamedTuple):
    """An export without headings: some names, then each time in each format, then the label."""

    names: int
    formats: tuple[str, ...]
    times: int  # begin and end, or those and the duration

    @property
    def label_at(self) -> int:
        return self.names + self.times * len(self.formats)

    def span_s(self, cells: Sequence[str], frame_rate: int = 50) -> tuple[float, float] | None:
        """The row's begin and end, or None if its times do not fit this layout or each other."""
        if len(cells) < self.label_at:
            return None
        each = iter(cells[self.names :])
        try:
            times = [
                [_seconds(next(each), form, frame_rate) for form in self.formats]
                for _ in range(self.times)
            ]
        except ValueError:
            return None
        start_s, end_s, *duration_s = (forms[0] for forms in times)
        slack_s = 1.1 if "frames" in self.formats else 0.011
        errors_s = [max(forms) - min(forms) for forms in times]
        errors_s += [abs(end_s - start_s - each) for each in duration_s]
        return (start_s, end_s) if start_s < end_s and max(errors_s) < slack_s else None


def row_layout(head: Sequence[Row]) -> RowLayout | None:
    """Of the layouts that fit half of these rows, the one with the most columns of time."""
    rows = [cells for _, cells in _filled(head) if len(cells) > 2]
    formats = [each for n in range(len(_FORMATS)) for each in combinations(_FORMATS, n + 1)]
    fits: dict[RowLayout, list[float]] = {}
    for layout in map(RowLayout._make, product(range(_MOST_NAMES + 1), formats, (2, 3))):
        spans = [span for cells in rows if (span := layout.span_s(cells))]
        if spans and 2 * len(spans) >= len(rows):
            fits[layout] = [end_s - start_s for start_s, end_s in spans]

    def merit(layout: RowLayout) -> tuple[int, ...]:
        whole = all(cell.isdigit() for cells in rows for cell in cells[layout.names :][:1])
        least_ms = _TOO_SHORT_MS if whole else _TOO_LONG_S
        in_ms = layout.formats == ("msec",) and median(fits[layout]) * 1000 >= least_ms
        return layout.label_at - layout.names, len(fits[layout]), layout.names, in_ms

    return max(fits, key=merit, default=None)


def _frame_rate(rows: Iterable[Row], layout: RowLayout) -> int:
    """The export does not state it, so it is the lowest that the frame numbers allow."""
    cells = (cell for _, row in rows for cell in row) if "frames" in layout.formats else ()
    most = max((int(cell[-2:]) for cell in cells if _FORMATS["frames"].fullmatch(cell)), default=0)
    return next((rate for rate in _FRAME_RATES.values() if most < rate), 50)


def read_rows(
    path: Path, layout: RowLayout, every: Iterable[Row], own: tuple[str, ...]
) -> Iterator[Tiered]:
    """Reads the export with a row for each annotation, and no headings."""
    rows = list(_filled(every))
    videos, frame_rate = _videos(rows[:20]), _frame_rate(rows, layout)
    spans: dict[tuple[str, ...], list[tuple[float, float, int]]] = defaultdict(list)
    for line, cells in rows:
        if (span := layout.span_s(cells, frame_rate)) is None:
            if spans or any(map(_FORMATS[layout.formats[0]].fullmatch, cells[layout.names :])):
                raise TableError("the begin, end and duration do not fit the other rows'", line)
            continue  # a title
        tier, subject, annotator = [*cells[: layout.names], "", "", ""][:_MOST_NAMES]
        word, *rest = cells[layout.label_at :] or [""]
        sources = _sources(rest)
        whose = Whose(subject, "", (tier, *sources, *own, *videos), _OWN_VIDEO)
        rater = annotator or ":".join([str(path), *sources, tier])
        spans[tier, subject, *sources].append((*span, line))
        start, end = (Stamp(time_s, False) for time_s in span)
        yield tier, Mark(f"{path}:{line}", whose, rater, start, end, word)
    # Spans on one tier never overlap. If these do, a duration has been taken for an end.
    for tier_spans in spans.values() if layout.times == 2 and layout.names else ():
        for before, after in pairwise(sorted(set(tier_spans))):
            if after[0] < before[1] - 0.1 and after[:2] != before[:2]:
                raise TableError("spans overlap; export the begin time and the end time", after[2])
