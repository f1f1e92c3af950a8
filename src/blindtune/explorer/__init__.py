"""map.html: a study's rows on their 2-D map, as one page that works offline."""

from blindtune.explorer.legend import Grouping, Legend
from blindtune.explorer.page import map_page

__all__ = ["Grouping", "Legend", "map_page"]
