"""From the cells of a table to the matrix that is searched, and back to words that describe its rows.

A function marked "Plain" is copied into a study's reproduce.py with all that it calls, so it names none of our classes.
"""
