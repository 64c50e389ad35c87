"""One robust least-squares problem in the landmarks, the path and the terms of the models."""
