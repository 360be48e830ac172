import math

import pytest
from scipy.special import stdtrit

from speedgate.analysis.timing.student import t_quantile


@pytest.mark.parametrize("freedom", [0.6, 1, 1.5, 2, 2.7, 5, 20, 99, 999, 1000, 1e6])
def test_the_quantiles_are_scipys(freedom):
    for tail in (0.2, 0.05, 0.025, 1e-3, 1e-5, 1e-8, 1e-12):
        assert t_quantile(freedom, tail) == pytest.approx(-stdtrit(freedom, tail), rel=2e-6)


@pytest.mark.parametrize("freedom", [0, -1, math.nan])
def test_without_freedom_there_is_no_quantile(freedom):
    assert math.isnan(t_quantile(freedom, 0.05))
