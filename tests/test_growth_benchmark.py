"""The benchmark of growth leaves nothing out, and can fail."""

from itertools import cycle

from bench.growth import pages, verbs
from bench.growth.meter import Cost, compare, summary


def test_every_verb_and_every_page_has_a_case():
    assert (verbs.without_a_case(), pages.without_a_case()) == ([], [])


def compared(*large):
    """Compare ten units that take a second and 10,000 steps with each of these in turn."""
    return compare("case", "item", lambda: Cost(cpu=1, steps=10_000, units=10), cycle(large).__next__)


def test_a_unit_may_cost_a_quarter_more_in_time_and_in_steps():
    assert compared(Cost(12, 120_000, 100)).line().met
    assert not compared(Cost(13, 120_000, 100)).line().met
    assert not compared(Cost(12, 130_000, 100)).line().met


def test_neither_one_slow_round_nor_one_quick_round_after_it_decides():
    slow, quick = Cost(20, 100_000, 100), Cost(10, 100_000, 100)
    assert compared(slow, quick, quick).is_flat
    assert not compared(slow, quick, slow, slow, quick).is_flat


def test_the_last_line_has_the_number_of_cases_and_the_worst_ratios():
    line = summary([compared(Cost(12, 90_000, 100)), compared(Cost(9, 150_000, 100))])
    assert line.text == (
        "2 cases at 10x the size, 1 over 1.25x;"
        " the worst are 1.20x in CPU time (case) and 1.50x in steps (case)"
    )
    assert line.met is False
