"""What each mode tells in a report. `report.py` puts it in order."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from blindtune.model import Trial
from blindtune.reporting.document import Block, settings_text, shown
from blindtune.store.folder import FIGURE_DATA, StudyFolder, V
from blindtune.store.record import Record


class Story(ABC):
    """Of a study that has a best trial. Until it is complete, it has no findings."""

    baseline_name = "the library defaults"
    pruning = "after two fits for scoring below the median"
    citations: tuple[str, ...] = ()

    def __init__(self, record: Record, best: Trial, folder: StudyFolder) -> None:
        self.record, self.best, self.folder = record, best, folder
        self.complete = record.status == "complete"
        first = record.trials[0]
        self.baseline = first if first.trial_id == 0 and first.status == "ok" else None

    def drawn(self, kind: type[V]) -> V | None:
        return self.folder.load_value(FIGURE_DATA, kind) if self.complete else None

    def further_citations(self) -> list[str]:
        """For methods that only some studies use."""
        return []

    def winner_line(self) -> str:
        title = "Winner" if self.complete else "Best so far"
        best = self.best
        return f"{title}: trial {best.trial_id}, score {shown(best.score)}, with {settings_text(best.params)}."

    def gain_line(self) -> str:
        if self.best.trial_id == 0:
            return f"No setting that was tried did better than {self.baseline_name}."
        if self.baseline is None:
            return f"Trial 0, {self.baseline_name}, gave no score to compare with."
        change = (self.best.score or 0) - (self.baseline.score or 0)
        broke = "" if self.baseline.feasible else ", and broke a constraint"
        return (
            f"Trial 0, {self.baseline_name}, scored {shown(self.baseline.score)}{broke}; "
            f"tuning changed the score by {change:+.3g}."
        )

    def runner_up_line(self) -> Iterator[str]:
        others = [trial.score or 0.0 for trial in self.record.trials if trial.usable and trial is not self.best]
        if others:
            lead = min(abs((self.best.score or 0.0) - score) for score in others)
            yield (
                f"The next best trial is {lead:.2g} behind."
                if lead
                else "Another trial has the same score; the earlier one wins."
            )

    @abstractmethod
    def answer(self) -> Iterator[str]:
        """For a complete study: what won, how much better, how sure, what next. The first line leads."""

    @abstractmethod
    def evidence(self) -> Iterator[Block]:
        """For a complete study."""

    @abstractmethod
    def method(self) -> str:
        """How one setting was scored, for the methods paragraph."""
