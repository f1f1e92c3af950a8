"""From the cells of a table to the matrix that is searched, and back to words that describe its rows."""
