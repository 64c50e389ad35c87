"""Accuracy and speed, beside the peers in the same run: `python -m benchmarks [NAME...]`."""
