"""The benchmark of growth leaves nothing out, and can fail."""

from bench.growth import pages, verbs
from bench.growth.meter import Cost, is_flat


def test_every_verb_and_every_page_has_a_case():
    assert (verbs.without_a_case(), pages.without_a_case()) == ([], [])


def test_a_unit_may_cost_a_quarter_more_in_time_and_in_steps():
    small = Cost(cpu=1, steps=10_000, units=10)
    assert is_flat(small, Cost(12, 120_000, 100))
    assert not is_flat(small, Cost(13, 120_000, 100))
    assert not is_flat(small, Cost(12, 130_000, 100))
