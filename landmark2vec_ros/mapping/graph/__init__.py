"""Mapping as one robust least-squares problem in the landmarks, the robot's path and the models' terms."""

from .fit import fit_graph

__all__ = ["fit_graph"]
