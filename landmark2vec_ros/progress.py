"""How long work tells its caller how far it has come."""

from collections.abc import Callable

Progress = Callable[[str, float], None]  # the stage's name, and the share of it that is done


def silent(stage: str, share: float) -> None:
    """The default: tell nobody."""
