"""A whole mode in one folder: it looks for the top of a parabola."""

from blindtune.config.mode import Mode
from blindtune.contracts import Outcome, Target
from blindtune.model import Measurement, Section, Value
from blindtune.objective import Objective
from blindtune.reporting.document import Heading
from blindtune.reporting.story import Story
from blindtune.space import Parameter, Space


class Toy(Section):
    top: float = 0.5


class Height(Value):
    height: float


class Findings(Value):
    miss: float


def climb(top, x) -> Height:
    return Height(height=-((x - top) ** 2))


class ToyTarget(Target):
    libraries, fits_per_trial = (), 1

    def __init__(self, config, *_):
        self.space = Space({"x": Parameter(type="float", low=0, high=1)})
        self.objective = Objective(weights={"height": 1.0})
        self.defaults, self.directions = {"x": 0.0}, self.objective.directions
        self.context, self.environment, self.notes, self.inputs = config.section(Toy).top, {}, [], {}

    async def evaluate(self, fits, trial_id, params):
        height = (await fits.fit(climb, params["x"])).height
        return Measurement(height, {"height": height})

    async def conclude(self, session, search):
        best = self.objective.ranked(search.trials)[0]
        return Outcome(best.trial_id, Findings(miss=abs(best.params["x"] - self.context)))


class ToyStory(Story):
    def answer(self):
        yield f"Missed the top by {Findings(**self.record.findings).miss:.1f}."

    def evidence(self):
        yield Heading("The parabola")

    def method(self):
        return "Each point's height was looked up."


TOY = Mode(target="toy_mode:ToyTarget", story="toy_mode:ToyStory", sections=(Toy,), n_trials=12)
