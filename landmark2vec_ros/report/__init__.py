"""Self-contained HTML reports, and pictures, of a map. Importing this imports matplotlib."""

from ..errors import require

require("matplotlib")

from .pages import evaluation_report, picture, train_report  # noqa: E402

__all__ = ["evaluation_report", "picture", "train_report"]
