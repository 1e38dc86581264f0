"""One model's value in each slice, with what each row contributed to it."""

from dataclasses import dataclass, field

from gatekeeper.api import Bools, Floats, Quantile
from gatekeeper.stats.layout import Layout


@dataclass(frozen=True)
class Estimate:
    """One model's value in each slice, with each row's influence on it."""

    form: str
    """The fast form that the metric returned, or "function" for a plain number."""
    layout: Layout
    value: Floats
    reasons: dict[int, str] = field(default_factory=dict)
    """Why a slice's value is NaN, where the metric said."""
    influence: Floats | None = None
    """Each row's influence. None for a plain function, which has to be resampled."""
    mass: Floats | None = None
    """How much each row adds to the denominator. None if all add the same."""
    mass_is_exact: bool = True
    """False where the metric has no one denominator, and `mass` only shows what drives it."""
    positives: Bools | None = None
    reach: tuple[Floats, Floats] | None = None
    """For each slice, the lowest and highest influence of one row."""
    far_reach: tuple[Floats, Floats] | None = None
    """The same for any row that could exist, if that is known and goes further."""
    outcomes: tuple[Floats, ...] = ()
    """Arrays of rows. Two models agree on a row if they have the same entry in all of them."""
    mistakes: Bools | None = None
    values: Floats | None = None
    """If the metric is a mean, the value of each row."""
    bias: Floats | None = None
    noise_floor: Floats | None = None
    quantiles: list[Quantile] | None = None
    scale: tuple[float, float] | None = None
    """If the metric is a mean of marks, the ends of their scale."""
    slope: Floats | None = None
    """If the first of `outcomes` is an unbounded loss: what a unit of its mean is worth."""
    unproven: str | None = None
    """Why the rows cannot prove a limit, if the metric said so."""

    @property
    def denominator(self) -> Floats:
        """The number of rows that the value rests on."""
        if self.mass is None or not self.mass_is_exact:
            return self.layout.height
        return self.layout.over_rows(self.mass > 0)
