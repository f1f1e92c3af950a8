"""The chosen numbers of the preparations and of cluster mode that are no settings, each with its reason."""

# The preparations

COMPONENTS = 20
"""Leading components keep what groups differ in, and drop the many small axes of noise."""
LOCAL_AXES = 40
"""The leading axes that are whitened. Later ones hold mostly noise, which whitening would blow up."""
LOCAL_NEIGHBORS = 10
"""Few, so that they mostly share a row's group."""
LOCAL_ROWS = 1_500
"""Among more rows, neighbours lie so close that their differences no longer show the shape of a group."""
LOCAL_RIDGE = 0.05
"""As a share of the mean variance. Without it, an axis along which neighbours never differ would be blown up."""
SKEWED = 1.0
"""The skewness from which a column is drawn in. It is the usual line for a highly skewed one."""
ALL_SKEWED = 0.9
"""The share of skewed columns from which a table is taken for intensities."""
SPARSE = 0.6
"""The share of zeros from which a wide table is taken for counts."""
FEW = 8
"""Where at most one column in this many has several peaks, the others would drown it."""
WIDE = 16
"""From this many columns, the leading components are another view of the rows."""

# The default search

NEIGHBORS = (12, 35)
"""One map keeps small groups apart. The other holds large ones together, and takes the root of the rows if more."""
MIN_SAMPLES = (5, 15)
"""The same two scales for HDBSCAN's density."""
DIMENSIONS = 5
"""Room for groups that two dimensions would lay over each other, and few enough for HDBSCAN's trees."""
NEGATIVE_SAMPLES = 2
"""UMAP's usual 5 tears groups at places that change with the seed. Fewer give steadier maps, in two thirds the time."""
EPSILONS = (0.3, 0.45, 0.7, 1.0, 1.5)
"""Distances on a map at which it is cut into islands. No one size can keep small islands and leave large ones whole."""
DIRECT_COLUMNS = 14
"""Up to this many columns, density means enough for HDBSCAN to be tried without a map."""
SHAPE_COLUMNS = 3
"""Up to this many columns, groups may be rings and spirals, which only HDBSCAN sees. It then has most of the vote."""
SMALLEST_GROUP = 5
"""hdbscan's own default."""
SIZES = 7
"""The values of `min_cluster_size` with which each map is cut. Each is about twice the last."""
TREES = 4
"""Each `min_samples` needs a tree of its own, so only this many are tried on a map."""
PURSUED = 2
"""The best preparations, which get the second map and the second `min_samples`. The others' hardly ever win."""
SWEPT_MAPS = 4
"""In a space of the user's own, or Starfold's, the best maps that are cut again."""
MIXTURE_AXES = 8
"""A full covariance for each group needs many rows for each axis."""
MIXTURE_ROWS = 1_000
"""Enough for that at the most groups, and mixtures are the dearest witness."""
GROUP_COUNTS = (2, 3, 4, 5, 6, 8, 10, 13, 17, 22)
RESOLUTIONS = (0.05, 0.12, 0.3, 0.7, 1.5)
"""The sizes at which mixtures, and Leiden, bear witness. Each gives about a third more groups."""
SHARED_NEIGHBORS = 10
"""Leiden's graph. Few, so that it can see groups of a dozen rows."""
MODULARITY_WEIGHT = 0.4
"""Every witness agrees on the coarsest split, and modularity alone tears groups up. A little of it finds the level."""

# The finalists

RIVAL_SCORE = 0.65
"""Trials with this share of the leader's score are searched for a gap too, the best of each fineness."""
ROOM = 1.1
"""A group is safe at this many times `min_cluster_size`. Chance can take a tenth from one of some hundred rows."""
CRAMPED = 0.998
"""A trial with a group that is not safe counts for this share of its score, which only breaks near ties."""
STABILITY_WEIGHT = 0.5
"""The power of a finalist's stability in its merit. Coarse groups are always steady, so more would favour them."""
CLUMP_TRIALS = 8
"""The most cuts of a field, with equally many clear clumps, that are fitted again to find the steadiest."""
CLOUD_ROWS = 500
"""Fewer rows could hold groups that the test misses, and the witnesses agree on them by chance."""
CLOUD_AGREEMENT = 0.55
"""The witnesses seldom agree more than this on how to cut one cloud of that size."""
FEWER_ROWS = 8
"""Among fewer rows they agree more by chance: on this many times fewer, up to giving the same answer."""
CONTRAST = 1.6
"""A clump's rows lie this many times closer together than those around it. A cloud's own core does not."""
CLUMP_ERRORS = 5
"""And its count is this many standard errors above theirs, which a chance knot among thousands of rows is not."""
PARTED = 0.2
"""Rows are more than one cloud if gaps part this share of their pairs, as a group of a ninth of them does."""
DISTINCT = 0.8
"""Labels whose ARI is under this are another answer, and may be another level."""
LEVEL_SCORE = 0.7
"""Another level needs this share of the winner's score."""
NOVELTY = 0.2
"""The power of a level's unlikeness to the others in its worth. Without it, all can crowd around one fineness."""
MOST_LEVELS = 4
"""As many as `labels.csv` has columns for."""
UNANIMOUS = 0.95
"""Groups that are merely far apart can be joined in any order, so a joining needs the witnesses to agree."""

# The test of separation

CHOICES = 300
"""How many tries the choice of a line, a tube and three stretches is worth, as measured on tables without groups."""
CLOSE_UPS = (10, 30, 120)
"""The rows of each group in the views near their contact: from the fewest that can show a gap, threefold and more."""
FEWEST_ROWS = 4
"""On each side of a split. Fewer cannot show a peak."""
EDGES = (-0.4, 1.4, 28)
WIDTHS = (1, 2, 3, 4, 6, 8, 11, 15, 20)
"""The ends of the stretches, on a line that has the groups' medians at 0 and 1, and how many steps one may span."""
MOST_STEPPED = 500
"""The coarsest columns whose steps are blurred. Finer ones cannot make a valley."""
MOST_REPEATS = 20
"""How often equal rows of flags count in the test. It bounds the cost."""
HOLLOW = 1.15
"""A group is hollow when its centre is this many times as far from its rows as they are from each other."""
RIDGE = 0.1
"""As a share of the variance within the groups. It keeps the line from leaning on an axis with next to no spread."""
ROWS_PER_AXIS = 8
"""With more axes than this allows, even a line that leaves each row out inherits a dip from the clustering."""
TUBE = 0.8
"""The share of a group's rows that its tube holds."""
TEST_AXES = 40
"""The leading axes in which groups are tested. It bounds the cost."""
TEST_NEIGHBORS = 8
"""Few, so that groups count as neighbours only where they touch."""
SEAM = 0.12
"""Two groups are one sheet if this share of their border rows' ties cross over. A cut through one gives 0.2 to 0.3."""
STRIP = 3
"""Across a strip the border is this many times shorter. That is assumed once more ties cross than one stray row has."""
TRIES = 10
"""How many tries the choice among the finalists is worth. Their splits are much alike, so it is fewer than they are."""
DOUBT = 0.1
"""Where some finalist, taken alone, has a split with a p-value under this, the verdict is unclear rather than none."""
SHUFFLES = 199
"""Texts must beat them all, which one table of shuffled words in 200 does."""
SHUFFLED_TEXTS = 500
SHUFFLED_WORDS = 20
"""The texts that are shuffled, and the first words of each. They bound the cost; thirty real sentences are enough."""
PHRASE_WORDS = 3
"""Shorter texts are not shuffled, since distinct texts of two words never share both."""

# Placing rows

VOTERS = 10
"""They are weighted by their distance, so more would add nothing."""
NEAREST = 3
"""A row's spacing is its mean distance from this many nearest rows."""
REACH = 1.5
"""A row is far beyond this multiple of the spacing within which 99% of a group's own rows lie."""
REFIT_SHARE = 0.95
"""A refit sees this share of the rows, as a later version of the table might have."""
SECOND_LOOK = 2_000
"""The rows that are mapped inside a large group, and among those that fit no group."""
LOOKED_INTO = 8
"""The most groups that get a second look inside, the largest first. Each costs a map."""
RARE_ROWS = 15
"""The fewest rows of a group that the second look finds. Fewer could hardly pass the test."""
ERROR_DRAWS = 20
"""Gives a confidence in steps of 0.05."""
