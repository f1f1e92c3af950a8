"""From rows to scored candidates: every preparation, map and clusterer, as trials of one kind."""
