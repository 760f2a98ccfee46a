"""Decides whether a task that succeeded looks wrong beside its job's earlier ones. Pure.

samples.py        what is known of one task, and what can be found about it
expectation.py    what a figure should have been, and how much it varies
rule.py           which differences count, and which of those are news
silence.py        when new files have stopped coming
"""
