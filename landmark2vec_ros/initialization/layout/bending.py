"""Two ways of bending a layout onto known points: through space, and along chains of similar scans."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial.distance import cdist

from ...arrays import Floats, Ints
from ...geometry import align, spanned_dimensions
from ...mapping.residuals import radius
from ...papers.centroids import strengths
from ...survey import Survey
from .layout import PEAK, Layout

MOST_KNOWN = 300  # points that bend a layout
SLACK = 0.01  # variance of a known point about a smooth bend, as a share of the bend's
PEAK_SLACK = 0.15  # variance of an anchor's strongest readings about it, as a share of the anchors' own
WARP_REACH = 0.6  # radii of the site over which a known point bends it
LINKS = 30  # from each scan to those most like it
CHAIN_DECAY = 0.002  # how fast a known place loses its hold along the links
MOST_LINKED = 8000  # scans


def known_path(survey: Survey, dim: int) -> Floats:
    """(S, dim) the known positions of scans, NaN for the rest; z is 0 where it was not given."""
    return np.where(survey.has_position[:, None], np.nan_to_num(survey.known[:, :dim]), np.nan)


def known_variance(survey: Survey) -> Floats:
    """(S,) the stated mean square error of each known position, and 0 where none is stated."""
    return np.nan_to_num(survey.known_sigma) ** 2


def onto_known(survey: Survey, layout: Layout) -> Layout:
    """The layout with each scan of known position moved toward it, as far as the two errors say."""
    known, variance = known_path(survey, layout.path.shape[1]), known_variance(survey)
    kept = np.where(survey.has_position, variance / (variance + layout.path_sigma**2 + 1e-12), 1.0)
    path = kept[:, None] * layout.path + (1 - kept[:, None]) * np.nan_to_num(known)
    return replace(layout, path=path, path_sigma=layout.path_sigma * np.sqrt(kept))


def bend(survey: Survey, anchors: Floats, layout: Layout, slack: float = SLACK) -> tuple[Layout, float]:
    """The layout warped onto the anchors (L, 3) and known places, and the typical error at a point left out of that.

    The warp is a similarity, plus a Gaussian-process regression of what that leaves.
    """
    dim, count = layout.positions.shape[1], len(anchors)
    places, variance, at_place = _places(survey, dim)
    anchored = _anchored(anchors)
    source = np.vstack([layout.positions[anchored], at_place @ layout.path])
    target = np.vstack([np.nan_to_num(anchors[anchored, :dim]), places])
    points, scale, error = np.vstack([layout.positions, layout.path]), 1.0, np.nan
    if min(spanned_dimensions(source), spanned_dimensions(target)) > 0:
        bent = np.mean(np.sum((align(source, target, "similarity")(source) - target) ** 2, axis=1)) + 1e-12
        noise = slack + np.append(np.zeros(len(anchored)), variance) / bent
        move = align(source, target, "similarity", weights=1 / (1 + noise))
        points, source, scale = move(points), move(source), move.scale
        distance = cdist(np.vstack([source, points]), source) * np.sqrt(3) / (WARP_REACH * radius(points))
        kernel = (1 + distance) * np.exp(-distance)
        weights, error = _regress(kernel[: len(source)] + np.diag(noise), target - source)
        points = points + kernel[len(source) :] @ weights
    elif len(source):
        points = points + target.mean(axis=0) - source.mean(axis=0)
    lengths = {name: scale * getattr(layout, name) for name in ("path_sigma", "unit", "heights")}
    return replace(layout, positions=points[:count], path=points[count:], **lengths), error


def spline(survey: Survey, anchors: Floats, dim: int) -> tuple[Floats, float] | None:
    """The path (S, dim) through the known places that bends least along links between similar scans, and its
    typical error at a place left out. It assumes no shape of the site, so it holds across floors and around corners.

    With too few known places, the anchors (L, 3) stand in for them, each at the scans that hear it best.
    """
    places, variance, at_place = _places(survey, dim)
    if len(places) <= dim + 1 and len(rows := _anchored(anchors)):
        best = strengths(survey, PEAK).T.tocsr()[rows]
        places, at_place = np.nan_to_num(anchors[rows, :dim]), sparse.diags(1 / (best @ np.ones(len(survey)))) @ best
        variance = np.full(len(rows), PEAK_SLACK * places.var(axis=0).sum())
    if len(places) <= dim + 1 or len(survey) > MOST_LINKED:
        return None
    links = _similar_scans(strengths(survey, 0.5), LINKS)
    degree = np.asarray(links.sum(axis=1)).ravel()
    laplacian = (sparse.diags(degree) - links) / degree.mean() + CHAIN_DECAY * sparse.eye(len(degree))
    solve = splu(laplacian.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve
    half = solve(at_place.T.toarray())
    half -= half.mean(axis=0)
    scale, middle, shift = (half**2).sum() / len(places), places.mean(axis=0), 10.0  # the variance of a common shift
    noise = SLACK + variance / places.var(axis=0).sum()
    weights, error = _regress(half.T @ half / scale + shift + np.diag(noise), places - middle)
    return middle + solve(half @ weights) / scale + shift * weights.sum(axis=0), error


def _regress(covariance: Floats, values: Floats) -> tuple[Floats, float]:
    """Gaussian-process weights (K, dim) for values (K, dim), and the typical leave-one-out error."""
    precision = np.linalg.inv(covariance)
    weights = precision @ values
    return weights, 1.2 * float(np.median(np.linalg.norm(weights, axis=1) / np.diag(precision)))


def _anchored(anchors: Floats) -> Ints:
    rows = np.flatnonzero(np.isfinite(anchors[:, 0]))
    return rows[:: 1 + len(rows) // MOST_KNOWN]


def _places(survey: Survey, dim: int) -> tuple[Floats, Floats, sparse.csr_matrix]:
    """Distinct known positions (K, dim), their stated variances (K,), and (K, S) the mean over the scans at each."""
    known = np.flatnonzero(survey.has_position)
    places, place = np.unique(known_path(survey, dim)[known], axis=0, return_inverse=True)
    place = place.ravel()
    mean = sparse.csr_matrix((1 / np.bincount(place)[place], (place, known)), (len(places), len(survey)))
    step = 1 + len(places) // MOST_KNOWN
    return places[::step], mean[::step] @ known_variance(survey), mean[::step]


def _similar_scans(profiles: sparse.csr_matrix, count: int) -> sparse.csr_matrix:
    """(S, S) symmetric links from each row of `profiles` (S, L) to the `count` that point most nearly its way."""
    total = profiles.shape[0]
    unit = (sparse.diags(1 / np.sqrt(np.asarray(profiles.power(2).sum(axis=1)).ravel())) @ profiles).astype(np.float32)
    count, columns = min(count, total - 1), []
    for first in range(0, total, 1000):
        likeness = unit @ unit[first : first + 1000].T.toarray()
        np.fill_diagonal(likeness[first:], -1)
        columns.append(np.argpartition(-likeness.T, count - 1, axis=1)[:, :count])
    starts = count * np.arange(total + 1)
    links = sparse.csr_matrix((np.full(total * count, 0.5), np.vstack(columns).ravel(), starts), (total, total))
    return links + links.T
