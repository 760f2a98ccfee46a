"""Runs the steps of an attempt, under a host process."""
