"""Runs any sampler against any target.

A study is a deterministic program over stored fits. To resume is to run it again from the start: what is
stored comes back at once, so a resumed study cannot take another path than an undisturbed one.
"""
