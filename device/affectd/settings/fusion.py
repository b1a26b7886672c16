"""The [fusion] table of the configuration."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from affectd.protocol.schema import Closed

Threshold = Annotated[float, Meta(ge=0.25, le=0.8)]


class FusionSettings(Closed, frozen=True):
    rule: Literal["product", "vote", "hybrid", "mean"] = "product"
    min_confidence: Threshold | None = None
    state_table: Path | None = None

    @property
    def threshold(self) -> float:
        """Cues that say little dilute a mean, so it never reaches what the other rules do."""
        return self.min_confidence or (0.27 if self.rule == "mean" else 0.35)

    def threshold_with(self, of_table: float | None) -> float:
        """Returns the threshold in force. A state table's own is for the product rule."""
        usable = of_table if self.rule == "product" else None
        return self.min_confidence or usable or self.threshold
