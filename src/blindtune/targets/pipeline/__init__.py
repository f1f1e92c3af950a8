"""Tuning an external program."""
