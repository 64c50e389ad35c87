"""Reports and pictures of a map."""

from typing import Any


def train_report(result: Any) -> str:
    return "<!doctype html><title>Map</title>"


def evaluation_report(landmark_map: Any, truth: Any, evaluation: Any) -> str:
    return "<!doctype html><title>Map</title>"
