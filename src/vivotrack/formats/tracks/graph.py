"""Between our table of unbranched tracks and the graphs of spots and links that other programs store."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from vivotrack.core.arrays import Array
from vivotrack.core.tracks import Tracks


def track_ids(spots: pd.DataFrame, links: Array, labels: Array) -> Array:
    """Each spot's track, where a split or merge ends tracks and starts new ones.

    Parameters
    ----------
    spots
        With a `frame`, and indexed by the spots' own ids.
    links
        `(N, 2)` ids of linked spots, in either order.
    labels
        Each spot's track id in the file, or NaN. The earliest track with a label keeps it.
    """
    ends = spots.index.get_indexer(links.ravel()).reshape(-1, 2)
    if (ends < 0).any():
        raise ValueError("a link leads to a spot that is not there")
    frames = spots.frame.to_numpy()
    ends = np.where((frames[ends[:, 0]] > frames[ends[:, 1]])[:, None], ends[:, ::-1], ends)
    earlier, later = np.unique(ends, axis=0).T
    plain = (np.bincount(earlier)[earlier] == 1) & (np.bincount(later)[later] == 1)
    chains = coo_array((np.ones(plain.sum()), (earlier[plain], later[plain])), shape=(len(spots), len(spots)))
    chain_of_spot = connected_components(chains, directed=False)[1]
    by_time = pd.Series(labels, chain_of_spot, float).iloc[np.argsort(frames, kind="stable")]
    return np.asarray(distinct_ids(by_time[~by_time.index.duplicated()])[chain_of_spot])


def distinct_ids(wanted: pd.Series) -> pd.Series:
    """The wanted ids, with each repeated or missing one replaced by a new number above the highest."""
    taken = wanted.duplicated() | wanted.isna()
    return wanted.mask(taken, taken.cumsum() + np.nan_to_num(wanted.max(), nan=-1)).astype("int64")


def spots_and_links(tracks: Tracks) -> tuple[pd.DataFrame, Array]:
    """The visible rows numbered from 0, in micrometres if the scale is known, and `(N, 2)` links along each track."""
    spots = tracks.table[tracks.table.visible].reset_index(drop=True)
    if tracks.unit == "px" and (size_um := tracks.calibration.pixel_size_um):
        spots = spots.assign(x=spots.x * size_um[0], y=spots.y * size_um[1])
    earlier = np.flatnonzero(np.diff(spots.track_id) == 0)
    return spots, np.column_stack([earlier, earlier + 1])


def is_in_micrometres(tracks: Tracks) -> bool:
    """Whether `spots_and_links` gives micrometres."""
    return tracks.unit == "um" or tracks.calibration.pixel_size_um is not None
