"""From the winner to nested levels of groups, with a test of separation at every split."""
