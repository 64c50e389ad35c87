"""A layout of landmarks and scans, and its refinement by the likelihood."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ...arrays import Floats
from ...mapping.calibration import EXPONENTS, with_model
from ...mapping.estimate import Estimate
from ...mapping.stated import stated_model
from ...models.signals.rss import DECIBELS
from ...papers.centroids import centroid_path, strengths
from ...settings import TrainSettings
from ...survey import Survey
from .blocks import blocks
from .likelihood import HEIGHT, Knowledge, Likelihood

PEAK = 3.0  # the power of the strengths that picks out the strongest readings
EXACT = 0.1  # units; a known position that is better than this is held, as readings cannot improve it


@dataclass(frozen=True)
class Layout:
    """The L landmarks and S scans of a survey."""

    positions: Floats  # (L, dim)
    path: Floats  # (S, dim)
    path_sigma: Floats  # (S,) given the landmarks
    unit: float  # the length over which readings change markedly
    heights: Floats  # (L,) above the base, where `dim` is 2
    losses: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def around(cls, survey: Survey, positions: Floats) -> Layout:
        """Scans at the weighted centroids of what they hear."""
        path = centroid_path(survey, positions, PEAK)
        distance, strength = _distances(survey, positions, path), strengths(survey).data
        typical = np.median(np.bincount(survey.scan, strength * distance) / np.bincount(survey.scan, strength))
        unit = max(0.7 * float(typical), 1e-6)
        return cls(positions, path, np.full(len(path), unit / 2), unit, np.full(len(positions), HEIGHT * unit))

    def estimate(self, survey: Survey, settings: TrainSettings) -> Estimate:
        """The layout with the signal model that fits it, and as yet no sigmas."""
        count, positions = len(self.positions), np.column_stack([self.positions, self.heights])[:, :3]
        path = np.column_stack(
            [self.path, np.zeros((len(self.path), 3 - settings.dim)), np.full(len(self.path), np.nan)]
        )
        model = stated_model(survey.signal, count, settings)
        return with_model(survey, Estimate(positions, np.zeros(count), model, path, self.path_sigma), settings)


def refine(
    survey: Survey, start: Layout, anchors: Floats, known: Floats, settings: TrainSettings, shadowed: float, steps: int
) -> Layout:
    """A likelier layout, with `anchors` (L, 3) and `known` positions (S, dim) as priors where they are not NaN."""
    unit, origin, dim = start.unit, start.path.mean(axis=0), settings.dim
    path = np.where(np.isnan(known), start.path, known)
    falloff = -DECIBELS / 2 * np.log((_distances(survey, start.positions, path) / unit) ** 2 + HEIGHT**2)
    covariance = np.cov(falloff, survey.value, bias=True)
    exponent = float(np.clip(covariance[0, 1] / (covariance[0, 0] + 1e-9), *EXPONENTS))
    excess, mounted = survey.value - exponent * falloff, float(survey.mount[:, 2].mean())
    heights = anchors[:, 2] - mounted if dim == 2 else np.full(len(anchors), np.nan)
    sigma = np.where(np.isnan(known[:, 0]), np.nan, np.nan_to_num(survey.known_sigma)) / unit
    sigma[sigma < EXACT] = 0.0
    stated = (anchors[:, :dim] - origin) / unit, (known - origin) / unit
    knowledge = Knowledge(*stated, sigma, heights / unit, settings.exponent)

    likelihood = Likelihood(survey, blocks(survey, path), knowledge, shadowed)
    scaled = (start.positions - origin) / unit, (path - origin) / unit
    terms = likelihood.first_terms(*scaled, float(excess.mean()), exponent, float(excess.std()) + 0.1)
    terms, losses = likelihood.climb(terms, steps, settings.seed)

    found = {name: term.double().numpy() for name, term in terms.items()}
    heights = mounted + np.where(np.isnan(heights), unit * np.exp(found["log_height"]), heights)
    path = np.where(sigma[:, None] == 0, known, origin + unit * found["path"])
    path_sigma = unit * np.sqrt(dim) * np.exp(found["log_spread"][:, 0]) * (sigma != 0)
    return Layout(origin + unit * found["positions"], path, path_sigma, unit, heights, losses)


def _distances(survey: Survey, positions: Floats, path: Floats) -> Floats:
    return np.linalg.norm(path[survey.scan] - positions[survey.landmark], axis=1)
