"""A statistical model of how the settings move a noisy program's results, for the samplers that learn from it."""
