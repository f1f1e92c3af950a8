"""The evidence for an answer: a test on held-out rows, and stability over refits. None of it chooses."""
