"""Made-up sites and drives, with their truth."""

from .drive import Simulation, simulate
from .site import Site

__all__ = ["Simulation", "Site", "simulate"]
