"""One test that always passes, and one that needs fix.patch."""

import middle


def test_odd():
    assert middle.median([3, 1, 2]) == 2


def test_even():
    assert middle.median([7, 1, 2, 4]) == 3
