"""From rows to a winner: maps, cuts, their scores, and the finalists."""
