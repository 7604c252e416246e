import numpy as np
import pytest

from portbench.analysis.bandwidth import infer_cache_bytes
from portbench.results.estimates import median_interval


def test_intervals_are_the_textbook_order_statistics():
    assert median_interval(range(1, 6)) is None
    assert median_interval(range(1, 7)) == (1, 6)
    assert median_interval(range(1, 11)) == (2, 9)
    assert median_interval(range(1, 31)) == (10, 21)


@pytest.mark.parametrize("count", [6, 9, 20])
def test_intervals_cover_the_median_of_skewed_noise(count):
    draws = np.random.default_rng(count).lognormal(size=(2000, count))
    covered = [low <= 1 <= high for low, high in map(median_interval, draws.tolist())]
    assert 0.945 <= np.mean(covered) <= 0.99


@pytest.mark.parametrize(("cached_rate", "expected"), [(5e12, 2**25), (3e12, None)])
def test_the_cache_is_found_even_where_the_launch_hides_its_plateau(cached_rate, expected):
    sizes = [2**power for power in range(11, 31)]
    seconds = {size: 5e-6 + size / (cached_rate if size <= 2**25 else 3e12) for size in sizes}
    assert infer_cache_bytes(seconds) == expected
