"""Which of the five states an observer's or a learner's word stands for."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path

from affectd.common import tomlfile
from affectd.common.errors import InputError
from affectd.common.tables import read_rows
from affectd.protocol.labels import STATES, State

# The states' own names, their nouns, and the affect codes of BROMP.
_BUILT_IN = {
    State.INTERESTED: (
        *("interest", "engaged", "engagement", "curious", "curiosity"),
        *("concentrating", "concentration", "engaged concentration", "flow"),
        *("delight", "delighted", "eureka"),
    ),
    State.NEUTRAL: (),
    State.CONFUSED: ("confusion",),
    State.FRUSTRATED: ("frustration",),
    State.BORED: ("boredom",),
    State.UNKNOWN: ("", "?", "na", "n/a", "other"),
}
_COLUMNS = {"label": ("label", "word", "code", "from"), "state": ("state", "to")}


def folded(name: str) -> str:
    """The form in which names are compared. A Mac spells the accents of file names its own way."""
    return unicodedata.normalize("NFKC", name).casefold()


@lru_cache(maxsize=4096)
def plain(word: str) -> str:
    """The form in which words are compared: 'ON_TASK ' is 'on task'."""
    return re.sub(r"[\s_\0]+|(?<=\w)-(?=\w)", " ", folded(word)).strip().removesuffix(".")


class LabelMap:
    """The built-in words, and a school's own on top of them."""

    def __init__(self, own: Mapping[str, State] | None = None) -> None:
        self._states = {w: state for state, words in _BUILT_IN.items() for w in (state, *words)}
        self._states.update({plain(word): state for word, state in (own or {}).items()})

    def state(self, word: str) -> State | None:
        """None for a word that is not in the map. `unknown` for one that is to be left out."""
        return self._states.get(plain(word))

    def names_a_state(self, words: Iterable[str]) -> bool:
        return any(self.state(word) in STATES for word in words)


def _entries(path: Path) -> Iterable[tuple[str, str, str]]:
    if path.suffix.lower() == ".toml":
        return [(str(path), *entry) for entry in tomlfile.load(path, dict[str, str]).items()]
    rows = read_rows(path, _COLUMNS, tuple(_COLUMNS))
    return [(where, row["label"], row["state"]) for where, row in rows]


def load_label_map(path: Path | None = None, pairs: Iterable[str] = ()) -> LabelMap:
    """Reads a map from a table or a TOML file. Pairs such as 'sleepy=bored' go over it."""
    own: dict[str, State] = {}
    for entries in (
        _entries(path) if path else (),
        [(f"--label {pair}", *pair.rpartition("=")[::2]) for pair in pairs],
    ):
        layer: dict[str, State] = {}
        for where, word, name in entries:
            if not plain(word):
                raise InputError(f"{where}: give a label and its state, as in sleepy=bored")
            if (state := LabelMap().state(name)) is None:
                raise InputError(f"{where}: {name[:40]!r} is no state; use {', '.join(State)}")
            if layer.setdefault(plain(word), state) is not state:
                raise InputError(f"{where}: {word[:40]!r} is given two states")
        own |= layer
    return LabelMap(own)
