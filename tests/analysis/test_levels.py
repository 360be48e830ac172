"""The array arithmetic under the gate, against plain loops."""

import numpy as np
import pytest

from speedgate.analysis.verdicts.levels import WIDTHS, trailing_medians


@pytest.mark.parametrize("columns", [1, 2, 7, 101, 300])
def test_trailing_medians_skip_gaps_and_take_the_higher_of_two_middle_values(columns):
    rng = np.random.default_rng(columns)
    values = rng.integers(-20, 20, (4, columns)).astype(float)
    values[rng.random(values.shape) < [[0], [0.2], [0.8], [1]]] = np.nan

    def middle(window):
        known = sorted(window[~np.isnan(window)])
        return known[len(known) // 2] if known else np.nan

    for width, found in zip(WIDTHS, trailing_medians(values, WIDTHS), strict=True):
        expected = [[middle(line[: at + 1][-width:]) for at in range(columns)] for line in values]
        np.testing.assert_array_equal(found, expected)
