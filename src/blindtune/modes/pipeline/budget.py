"""Sharing a study's runs between the search and what follows it."""

from dataclasses import dataclass

FEWEST_PAIRS = 3


@dataclass(frozen=True)
class Reserve:
    """The runs that the search must leave."""

    choice: int
    """To run the leaders again."""
    test: int
    probes: int

    @property
    def total(self) -> int:
        return self.choice + self.test + self.probes

    def within(self, max_runs: int | None, least_search: int, least_choice: int) -> "Reserve":
        """What a budget can spare: a quarter for the test, a tenth for the choice, and a twentieth for probes."""
        if max_runs is None:
            return self
        spare = max(0, max_runs - least_search - least_choice)
        test = min(self.test, 2 * max(FEWEST_PAIRS, max_runs // 8), spare - spare % 2)
        if test < min(self.test, 2 * FEWEST_PAIRS) or test > max_runs / 2:
            test = 0
        choice = min(self.choice, max(least_choice, max_runs // 10), least_choice + spare - test)
        return Reserve(choice, test, min(self.probes, max_runs // 20, least_choice + spare - test - choice))
