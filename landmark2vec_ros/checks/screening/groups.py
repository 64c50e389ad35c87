"""Groups of landmarks that nothing in the survey ties to each other."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ...arrays import Bools, Floats, Ints
from ...geometry import spanned_dimensions
from ...survey import Survey
from .scans import WINDOW


def tied_landmarks(survey: Survey, anchors: Floats, dim: int) -> tuple[Bools, int]:
    """(L,) the landmarks that can share one frame, and the number of groups that cannot join them.

    Those are all groups that known points fix in place, if the largest is one of them or has no known point of its
    own; and else the largest alone.
    """
    of_landmark, of_scan = _groups(survey)
    size = np.bincount(of_landmark)
    anchored, labelled = np.isfinite(anchors[:, 0]), survey.has_position & (survey.sizes > 0)
    scans = np.bincount(of_scan, minlength=len(size))[: len(size)]
    known_scans = np.bincount(of_scan[labelled], minlength=len(size))[: len(size)]
    known_landmarks = np.bincount(of_landmark[anchored], minlength=len(size))
    fixed = (known_landmarks == size) | (2 * known_scans > scans)
    for group in np.flatnonzero(~fixed & (known_scans + known_landmarks > 2) & (size > 0)):
        points = [
            anchors[anchored & (of_landmark == group)],
            survey.known[survey.has_position & (of_scan == group), :3],
        ]
        fixed[group] = spanned_dimensions(np.nan_to_num(np.vstack(points)[:, :dim])) >= 2
    main = int(np.argmax(size + fixed * 0.5))
    if not fixed[main] and size[fixed].sum() < size[main]:
        fixed[:] = False
        fixed[main] = True
    return fixed[of_landmark], int(np.count_nonzero(~fixed & (size > 0)))


def _groups(survey: Survey) -> tuple[Ints, Ints]:
    """Labels of the landmarks (L,) and scans (S,): a scan joins its landmarks, and odometry a drive's scans.

    Time joins the scans that different sensors took at about one moment.
    """
    count = len(survey.ids)
    node = count + np.arange(len(survey))
    for drive in survey.odometry:
        scans = np.flatnonzero(survey.drive == drive)
        node[scans] = node[scans[:1]]
    before, after = survey.scan[:-1], survey.scan[1:]
    beside = (np.diff(survey.sensor) != 0) & (survey.drive[before] == survey.drive[after])
    beside[beside] = np.abs(survey.scan_t[after[beside]] - survey.scan_t[before[beside]]) < WINDOW
    ends = np.append(node[survey.scan], node[before[beside]]), np.append(survey.landmark, node[after[beside]])
    links = np.ones(len(ends[0]), dtype=bool), ends
    labels = csgraph.connected_components(sparse.csr_matrix(links, (count + len(survey),) * 2), directed=False)[1]
    return labels[:count], labels[node]
