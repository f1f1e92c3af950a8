"""map.html: a study's rows on their 2-D map, as one page that works offline."""

from blindtune.explorer.page import Grouping, Legend, map_page

__all__ = ["Grouping", "Legend", "map_page"]
