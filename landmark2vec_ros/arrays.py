"""Names for the array types in signatures; docstrings give shapes and units."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray["np.floating[Any]"]  # quoted for numpy 1.21
Ints: TypeAlias = NDArray["np.integer[Any]"]
Bools: TypeAlias = NDArray[np.bool_]
