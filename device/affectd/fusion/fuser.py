"""From evidence to an impression of the learner, one tick at a time. It knows no cue by name."""

from collections.abc import Callable, Mapping, Set

from msgspec.structs import replace

from affectd.common.evidence import Evidence, Readings
from affectd.fusion.board import Board, HeldEvidence, spread_over
from affectd.fusion.rules import FIXED_RULES, product, shipped_hybrid
from affectd.fusion.smoothing import Belief, Caution, Drift, SteadyLabel
from affectd.fusion.table import StateTable
from affectd.fusion.vectors import Vector, blend, even, likeliest
from affectd.protocol.commands import Standing
from affectd.protocol.labels import EXPRESSIONS, STATES, Attention, Cue, Expression, State
from affectd.protocol.pad import EXPRESSION_POINTS, ORIGIN, STATE_POINTS, Point
from affectd.settings.fusion import FusionSettings

POOR_QUALITY = 0.25
STATE_LEAD_S = 0.05
_QUICK_S = 0.3  # expression and attention must show within a second
_FACING = (Attention.ON_SCREEN, Attention.OFF_SCREEN)
_STATE_PAD = [STATE_POINTS[state] for state in STATES]
_EXPRESSION_PAD = [EXPRESSION_POINTS[label] for label in EXPRESSIONS]


class Fuser:
    def __init__(
        self, table: StateTable, settings: FusionSettings, weights: Mapping[Cue, float]
    ) -> None:
        self._board = Board(table, weights)
        self._two_stage = settings.rule == "hybrid"
        self._state_rule = FIXED_RULES.get(settings.rule, product)
        self._expression_rule = shipped_hybrid() if self._two_stage else self._state_rule
        self._drift = Drift(table.dynamics)
        self._states = Belief(STATES, [table.dynamics.persistence_s[state] for state in STATES])
        self._expressions = Belief(EXPRESSIONS, [_QUICK_S] * len(EXPRESSIONS))
        self._facings = Belief(_FACING, [_QUICK_S] * len(_FACING))
        threshold = settings.threshold_with(table.min_confidence)
        self.state = SteadyLabel(self._states, State.UNKNOWN, threshold, STATE_LEAD_S, Caution())
        self.expression = SteadyLabel(self._expressions, Expression.UNKNOWN, 0.3, 0.03)
        self._facing = SteadyLabel(self._facings, Attention.UNKNOWN, 0.0, 0.05)
        self._absent = False
        self.now_s = 0.0
        self.present: list[HeldEvidence] = []
        self.heard: list[HeldEvidence] = []
        self.population: Vector = self._states.even
        """The pooled states at the last tick, before any personal model and any smoothing."""

    def post(self, readings: Readings, now_s: float) -> None:
        for name, evidence in readings.items():
            self._board.post(name, evidence, now_s)

    def drop_acted(self, unsensed: Set[str]) -> None:
        """Drops what was sensed during a prompt, since eyes and body act along with the face."""
        self._board.drop_sensed(unsensed, self.now_s)

    def _hear(self, now_s: float) -> Vector | None:
        self.now_s, self.present = now_s, self._board.current(now_s)
        self._absent = any(h.top == Attention.ABSENT and h.evidence.quality for h in self.present)
        # Whatever the microphone and the headset pick up at an empty seat is not the learner.
        self.heard = [h for h in self.present if h.quality * h.weight > 0 and not self._absent]
        self._follow_gaze()
        return self._follow_expression()

    def listen(self, now_s: float) -> None:
        """A tick that follows expression and attention, and concludes no state from them."""
        self._hear(now_s)
        self.state.clear()
        self._drift.step(self.state.label)

    def tick(self, now_s: float, personal: Callable[[], Vector | None] | None = None) -> None:
        """`personal` is asked once `heard` and `population` are up to date."""
        self.population = self._pool(self._hear(now_s))
        own = personal() if personal else None
        if self.heard:
            self.state.step(self._drift.apply(self.population) if own is None else own)
        else:
            self.state.clear()
        self._drift.step(self.state.label)

    def _follow_gaze(self) -> None:
        # Damping and fading lower what a look means, not where it goes.
        looks = [h for h in self.present if h.row.gives == "attention" and h.weight]
        looks = [h for h in looks if h.evidence.quality and not self._absent]
        if looks:
            self._facing.step(spread_over(_FACING, looks[0].evidence.probabilities))
        else:
            self._facing.clear()

    def _follow_expression(self) -> Vector | None:
        opinions = [self._board.on_expression(h) for h in self.heard if h.row.gives == "expression"]
        if not opinions:
            self.expression.clear()
            return None
        pooled = self._expression_rule(opinions)
        self.expression.step(pooled)
        return pooled

    def _pool(self, expression: Vector | None) -> Vector:
        heard = self.heard
        if self._two_stage and expression is not None:  # its verdict stands in for its inputs
            inputs = [held for held in heard if held.row.gives == "expression"]
            best = max(inputs, key=lambda held: held.quality * held.weight)
            fused = Evidence(self.now_s, dict(zip(EXPRESSIONS, expression, strict=True)), 1.0)
            heard = [held for held in heard if held.row.gives != "expression"]
            heard.append(replace(best, evidence=fused, top=EXPRESSIONS[likeliest(expression)]))
        opinions = [self._board.on_states(held, self.now_s) for held in heard]
        return self._state_rule(opinions) if opinions else self._states.even

    @property
    def attention(self) -> Attention:
        return Attention.ABSENT if self._absent else self._facing.label

    @property
    def settled(self) -> bool:
        """Whether the latest evidence pulls none of the labels toward another."""
        return self.state.settled and self.expression.settled and self._facing.settled

    @property
    def states(self) -> Vector:
        return self._states.probabilities

    @property
    def cues(self) -> tuple[Cue, ...]:
        return tuple(cue for cue in Cue if any(held.row.cue is cue for held in self.heard))

    @property
    def pad(self) -> Point:
        """The mean of where the states and the expressions lie; the origin if both are unknown."""
        points: list[Vector] = []
        if self.state.label is not State.UNKNOWN:
            points.append(blend(self.states, _STATE_PAD))
        if self.expression.label is not Expression.UNKNOWN:
            points.append(blend(self._expressions.probabilities, _EXPRESSION_PAD))
        pleasure, arousal, dominance = blend(even(len(points)), points) if points else ORIGIN
        return pleasure, arousal, dominance

    def quality(self, cue: Cue) -> float:
        return max((held.quality for held in self.heard if held.row.cue is cue), default=0.0)

    def standing(self, cue: Cue, state: State) -> Standing:
        """How one cue stands toward a state."""
        if not any(held.row.cue is cue and held.weight for held in self.present) or self._absent:
            return Standing.MISSING
        if self.quality(cue) < POOR_QUALITY:
            return Standing.POOR
        if state is State.UNKNOWN:
            return Standing.USABLE
        rows = [held for held in self.heard if held.row.cue is cue]
        own = product([self._board.on_states(held, self.now_s) for held in rows])
        return Standing.SUPPORTS if own[STATES.index(state)] > 1 / len(own) else Standing.USABLE
