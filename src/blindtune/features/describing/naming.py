"""Short names that tell the groups apart."""

from collections import Counter
from collections.abc import Callable, Mapping
from itertools import islice

import numpy as np

from blindtune.features.describing.contrasts import Contrast
from blindtune.features.describing.variables import Variables

EXTRA_WORDS = 3
"""That a name may take on while another group has the same."""


def strongest(strengths: np.ndarray, least: float = 0) -> list[int]:
    """The variables whose strength is above `least`, the strongest first."""
    strong = np.flatnonzero(strengths > least)
    return strong[np.argsort(-strengths[strong], kind="stable")].tolist()


def name_words(variables: Variables, rest: Contrast, sibling: Contrast | None) -> list[str]:
    """The words that could name a group, the best first.

    A name opens with markers that hold against all other rows and against the nearest sibling too, ranked by the
    lesser of the two effects. It ends in the best marker against all others, which siblings may share.
    """

    def words(strengths: np.ndarray, word: Callable[[int, Contrast], str | None]) -> list[str]:
        candidates = (word(variable, rest) for variable in strongest(strengths, variables.least_effect))
        return list(islice(filter(None, candidates), variables.words_in_name + EXTRA_WORDS))

    overall = variables.effects(rest)
    general = words(np.abs(overall), variables.word)
    if sibling is None:
        return general
    local = variables.effects(sibling)
    distinctive = words(np.minimum(np.abs(overall), np.abs(local)) * (overall * local > 0), variables.word)
    if distinctive:
        opening = distinctive[: variables.words_in_name - 1]
        closing = [word for word in general if word not in opening][:1]
        return list(dict.fromkeys(opening + closing + distinctive + general))
    # Nothing sets the group apart from both, as for the middle one of three in a line.
    parting = np.abs(local) * (np.abs(local) == np.abs(local).max(initial=0))
    general = words(np.abs(overall) * (parting <= variables.least_effect), variables.word)
    return words(parting, variables.word_beside_sibling)[:1] + general


def distinct_names(words: Mapping[int, list[str]], length: int) -> dict[int, str]:
    """Each group's first words, more of them where two groups would have the same, and at last the group's number."""
    lengths = dict.fromkeys(words, length)
    for _ in range(EXTRA_WORDS):
        taken = {group: frozenset(words[group][: lengths[group]]) for group in words}
        counts = Counter(taken.values())
        lengths = {group: lengths[group] + (counts[taken[group]] > 1) for group in words}
    names = {group: ", ".join(words[group][: lengths[group]]) or f"group {group}" for group in words}
    uses = Counter(names.values())
    return {group: f"{name} ({group})" if uses[name] > 1 else name for group, name in names.items()}
