"""The likelihood of scans whose positions are unknown, bounded from below and climbed in torch.

Each scan's position is a Gaussian that is fitted along with the map (stochastic variational inference). Lengths are in
a layout's `unit`, and levels in dB. A landmark's mean level is path loss plus a smooth shadowing field of its own,
which takes up what obstacles do to distant readings: those would otherwise push the landmark about.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...arrays import Floats
from ...errors import require
from ...models.signals.rss import DECIBELS
from ...survey import Survey
from .blocks import Block

if TYPE_CHECKING:
    import torch
    from torch import Tensor
else:
    torch = require("torch")

# Standard deviations before any reading.
GAIN_SPREAD = 4.0  # dB between landmarks
SHADOWING = 1.5  # dB
ANCHOR_SLACK = 0.05

HEIGHT = 0.3  # of the landmarks above the sensor, to start from
SHADOWING_LENGTH = 2.0
WAVES = 20  # plane waves that make up a field
HEARING = 0.4  # weight of what was and was not heard, since readings go missing together
EVIDENCE = 20  # scans for each landmark that a shadowed site is worth, as more of them repeat each other
RATE = 0.05

Terms = dict[str, "Tensor"]


def tensor(array: object) -> Tensor:
    return torch.tensor(np.asarray(array), dtype=torch.float32).contiguous()


@contextmanager
def one_thread() -> Iterator[None]:
    """Threads that wait for each other after every small product are over ten times slower on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def frequencies(dim: int) -> Floats:
    """(dim, WAVES) wave vectors, spread so that a random sum of the waves has a Gaussian covariance."""
    rank = np.arange(WAVES) + 0.5
    turn, rise = rank * np.pi * (3 - np.sqrt(5)), 2 * (rank * np.sqrt(2) % 1) - 1
    direction = np.stack([np.cos(turn), np.sin(turn), rise])[:dim]
    return np.sqrt(-2 * np.log(1 - rank / WAVES)) / SHADOWING_LENGTH * direction / np.linalg.norm(direction, axis=0)


@dataclass(frozen=True)
class Knowledge:
    """What the user stated, in the layout's units, and NaN for the rest."""

    anchors: Floats  # (L, dim)
    path: Floats  # (S, dim)
    path_sigma: Floats  # (S,) its RMS error; 0 holds the scan there
    heights: Floats  # (L,) above the sensor
    exponent: float


class Likelihood:
    """The evidence for a map in the scans of a survey."""

    def __init__(self, survey: Survey, blocks: list[Block], known: Knowledge, shadowed: float) -> None:
        """`shadowed`, from 0 to 1, gives the fields their room, and draws scans and landmarks together."""
        self.shadowed, self.exponent, self.centre = shadowed, known.exponent, float(survey.value.mean())
        self.weight = min(1.0, EVIDENCE * len(survey.ids) / (len(survey) * shadowed**2 + 1e-9))
        self.frequencies = tensor(frequencies(known.path.shape[1]))
        self.free = tensor(known.path_sigma[:, None] != 0)
        self.known = tensor(np.nan_to_num(known.path))
        sigma = np.where(known.path_sigma > 0, known.path_sigma, np.inf)
        self.known_precision = tensor(known.path.shape[1] / sigma**2)
        self.anchors, self.heights = tensor(known.anchors), tensor(known.heights)
        self.blocks = []
        for block in blocks:
            heard = np.isfinite(block.levels)
            unheard = ~heard & survey.complete[block.scans, None]
            scans, landmarks = (torch.as_tensor(index.astype(np.int64)) for index in (block.scans, block.landmarks))
            levels = tensor(np.nan_to_num(block.levels - self.centre))
            self.blocks.append((scans, landmarks, levels, tensor(heard), tensor(unheard) if unheard.any() else None))
        seconds = np.diff(survey.scan_t)
        follows = (seconds > 0) & (np.diff(survey.drive) == 0)
        self.follows = torch.as_tensor(follows)
        self.log_gap = tensor(
            np.log(np.where(follows, seconds / np.median(seconds[follows]), 1)) if follows.any() else 0
        )

    def first_terms(self, positions: Floats, path: Floats, gain: float, exponent: float, noise: float) -> Terms:
        """Terms to start from. Each is scaled so that a step of about `RATE` suits it."""
        count = len(positions)
        terms = {
            "positions": positions,
            "path": path,
            "log_spread": np.full((len(path), 1), -1.5),
            "log_extent": np.log(path.std(axis=0) + 0.1),
            "log_stride": -1.0,
            "gain": np.zeros(count),
            "shadowing": np.zeros((2 * WAVES, count)),
            "site_gain": (gain - self.centre) / GAIN_SPREAD,
            "exponent": exponent,
            "log_height": np.log(HEIGHT),
            "log_noise": np.log(noise),
            "hearing": [1.0, 1.0],
        }
        return {name: tensor(value) for name, value in terms.items()}

    def loss(self, terms: Terms, jitter: Tensor) -> Tensor:
        """The negative bound, with each scan at its mean plus its spread times `jitter` (S, dim)."""
        free, log_spread = self.free, terms["log_spread"]
        path = terms["path"].detach().lerp(terms["path"] + log_spread.exp() * jitter, free)
        prior = (1 - self.shadowed / 2) * self._log_path_prior(terms, path)
        prior = prior - self.known_precision * ((path - self.known) ** 2).sum(dim=1) / 2
        scans = free[:, 0] @ (path.shape[1] * log_spread[:, 0] + prior)

        phase = path @ self.frequencies
        basis = torch.cat([phase.cos(), phase.sin(), torch.ones(len(path), 1)], dim=1)
        gain = GAIN_SPREAD * (terms["site_gain"] + terms["gain"])
        field = torch.cat([terms["shadowing"] * (SHADOWING * self.shadowed / WAVES**0.5), gain[None]])
        slope = terms["exponent"] if np.isnan(self.exponent) else self.exponent
        height = torch.where(self.heights.isnan(), terms["log_height"].exp(), self.heights.nan_to_num())
        precision = torch.exp(-2 * terms["log_noise"])
        for rows, columns, levels, heard, unheard in self.blocks:
            middle = path[rows].detach().mean(dim=0)  # keeps the squares small, for single precision
            here, there = path[rows] - middle, terms["positions"][columns] - middle
            own = (here**2).sum(dim=1, keepdim=True) + ((there**2).sum(dim=1) + height[columns] ** 2 + 1e-3)
            squared = torch.addmm(own, here, there.T, alpha=-2).clamp(min=1e-4)
            mean = torch.addmm(squared.log() * (-DECIBELS / 2 * slope), basis[rows], field[:, columns])
            misfit = heard.ravel() @ ((levels - mean) ** 2).ravel()
            scans = scans - precision * misfit / 2 - heard.sum() * terms["log_noise"]
            if unheard is not None:
                offset, steepness = terms["hearing"]
                chance = 0.995 * torch.sigmoid(3 * offset + 0.2 * steepness * mean)
                scans = scans + HEARING * torch.addcmul(1.0001 - heard, heard - unheard, chance).log().sum()
            if self.shadowed:  # the rest of a scan's prior: it is near some landmark
                scans = scans + self.shadowed / 2 * (free[rows, 0] @ (HEIGHT + squared).pow(-2).sum(dim=1).log())
        return -self.weight * scans - self._log_prior(terms)

    def _log_path_prior(self, terms: Terms, path: Tensor) -> Tensor:
        """(S,) A scan is somewhere in the site and, if it has a time, most likely near the one before it."""
        extent = terms["log_extent"]
        anywhere = -(0.5 * ((path - path.mean(dim=0)) * torch.exp(-extent)) ** 2 + extent).sum(dim=1)
        if not self.follows.any():
            return anywhere
        log_stride = terms["log_stride"] + 0.7 * self.log_gap  # between a random walk and a straight line
        nearby = -0.5 * (path.diff(dim=0) ** 2).sum(dim=1) * torch.exp(-2 * log_stride) - path.shape[1] * log_stride
        either = torch.logaddexp(nearby + np.log(0.9), anywhere[1:] + np.log(0.1))
        return torch.cat([anywhere[:1], torch.where(self.follows, either, anywhere[1:])])

    def _log_prior(self, terms: Terms) -> Tensor:
        """Landmarks resemble each other, shadowing is mild, and an anchor is where it was said to be, or mistyped."""
        squares = (terms["exponent"] - 2.5) ** 2
        squares = squares + sum((terms[name] ** 2).sum() for name in ("gain", "shadowing"))
        offset = (terms["positions"] - self.anchors.nan_to_num()) * ~self.anchors.isnan()
        return -0.5 * squares - 3 * torch.sqrt(1 + (offset**2).sum(dim=1) / ANCHOR_SLACK**2).sum()

    @one_thread()
    def climb(self, terms: Terms, steps: int, seed: int) -> tuple[Terms, Floats]:
        """Better terms after some steps of Adam, and the loss (steps,) on the way.

        torch.optim is not used because importing what it needs takes longer than a small fit.
        """
        generator, sizes = torch.Generator().manual_seed(seed), [term.numel() for term in terms.values()]
        vector = torch.cat([term.ravel() for term in terms.values()]).requires_grad_()
        mean, power, losses = torch.zeros_like(vector), torch.zeros_like(vector), np.empty(steps)
        jitter = torch.zeros_like(terms["path"])

        def named(flat: Tensor) -> Terms:
            return {name: part.view_as(terms[name]) for name, part in zip(terms, flat.split(sizes), strict=True)}

        for step in range(steps):
            jitter = -jitter if step % 2 else torch.randn(jitter.shape, generator=generator)
            loss = self.loss(named(vector), jitter)
            (gradient,) = torch.autograd.grad(loss, vector)
            losses[step] = loss.item()
            mean.lerp_(gradient, 0.1)
            power.lerp_(gradient**2, 0.02)
            rate = RATE * min(1, 2 - 2 * step / steps) * np.sqrt(1 - 0.98 ** (step + 1)) / (1 - 0.9 ** (step + 1))
            vector.data.addcdiv_(mean, power.sqrt() + 1e-8, value=-rate)
        return named(vector.detach()), losses
