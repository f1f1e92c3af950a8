"""The findings of earlier formats, in today's shape."""

from blindtune.model import Json


def from_1(raw: Json) -> None:
    """One level, and a verdict that came from a margin over null tables."""
    if not (old := raw["findings"]):
        return
    noise, *sizes = old["sizes"]
    groups = []
    for size, recurrence, markers in zip(sizes, old["recurrence"], old["markers"], strict=False):
        name = ", ".join(f"{'high' if shift > 0 else 'low'} {column}" for column, shift in markers[:2])
        listed = [{"feature": column, "effect": shift, "text": f"{shift:+.1f} sd"} for column, shift in markers]
        description = {"name": name, "markers": listed}
        groups.append(
            {"parent": None, "size": size, "p_value": None, "recurrence": recurrence, "description": description}
        )
    raw["findings"] = {
        "earlier_method": True,
        "judgement": {"verdict": raw["summary"]["verdict"], "p_value": raw["summary"]["p_value"]},
        "levels": [{"groups": groups, "trial_id": None}],
        "level": 1,
        "noise_rows": noise,
        "finalists": [
            {"trial_id": trial_id, "fresh_score": score, "fresh_gap": gap}
            for trial_id, score, gap in old.get("rescored", ())
        ],
        "sampled_rows": old["rows"]["sampled"],
        "distinct_rows": old["rows"]["distinct"],
        **{key: old[key] for key in ("refit_counts", "classes", "script", "maps")},
    }


def from_2(raw: Json) -> None:
    """Its p-values came from another test, and its descriptions quoted typical texts."""
    if findings := raw["findings"]:
        findings["earlier_method"] = True
        for group in (group for level in findings["levels"] for group in level["groups"]):
            group["description"].pop("examples", None)
