"""The modes by name. This is the only line that a new mode adds outside its own folder."""

MODES = {
    "cluster": "blindtune.modes.cluster.spec:CLUSTER",
    "embedding": "blindtune.modes.embedding.spec:EMBEDDING",
    "pipeline": "blindtune.modes.pipeline.spec:PIPELINE",
    "workflow": "blindtune.modes.pipeline.spec:WORKFLOW",
}
"""The first is the default."""
