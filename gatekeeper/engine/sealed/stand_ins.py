"""A split in which the withheld slices have other labels than their own.

Blanking their figures is not enough. Whether one slice is undefined picks the method for all, the
trivial baseline is fitted to every row, and a plugin may crash on some labels and not on others.
"""

from functools import cached_property

import numpy as np

from gatekeeper.api import Bools, Floats
from gatekeeper.inputs.split import Split


class WithStandIns(Split):
    def __init__(self, split: Split, hidden: Bools) -> None:
        super().__init__(split.name, split.truth)
        self._real, self._hidden = split, hidden

    @cached_property
    def y_true(self) -> Floats:
        """The hidden rows take evenly spaced labels of the others, which keeps their mix."""
        labels = self._real.y_true.copy()
        others, count = np.sort(labels[~self._hidden]), int(self._hidden.sum())
        at = (2 * np.arange(count) + 1) * len(others) // (2 * count)
        labels[self._hidden] = others[at] if len(others) else 0
        return labels
