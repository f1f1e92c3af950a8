"""A script that repeats the winner's fit with the public libraries alone."""

from blindtune.model import Params
from blindtune.models.umap import umap_arguments

FITTED_ROWS = "fitted_rows.npz"


def umap_script(settings: Params, seed: int, width: int, *imports: str) -> str:
    """`width` is how many neighbours were looked up, which decides among equally distant ones."""
    head = "".join(f"import {name}\n" for name in imports)
    if not settings:
        return f'{head}import numpy as np\n\nembedding = np.load("{FITTED_ROWS}")["X"]  # there is no map\n'
    return (
        head
        + f"""\
import numpy as np
import umap
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

threadpool_limits(1)  # more threads change the last digits, and with them the map
saved = np.load("{FITTED_ROWS}")  # in the study folder
X, rows = saved["X"], saved["rows"]  # the prepared distinct rows, and their input row numbers
nearest = NearestNeighbors(metric={settings["metric"]!r}).fit(X).kneighbors(n_neighbors=min({width}, len(X)) - 1)
distances, indices = (part[:, :{settings["n_neighbors"] - 1}] for part in nearest)
indices = np.c_[np.arange(len(X)), indices].astype("int32")
distances = np.c_[np.zeros(len(X)), distances].astype("float32")
embedding = umap.UMAP(
{_arguments(umap_arguments(settings) | {"random_state": seed})}
    precomputed_knn=(indices, distances),
).fit_transform(X)
"""
    )


def hdbscan_script(settings: Params) -> str:
    return f"labels = hdbscan.HDBSCAN(\n{_arguments(settings)}\n).fit_predict(embedding)\n"


def _arguments(settings: Params) -> str:
    return "\n".join(f"    {name}={value!r}," for name, value in settings.items())
