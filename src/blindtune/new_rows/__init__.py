"""For rows that a study has not seen: how novel each is, whether their table has drifted, and rules in SQL."""
