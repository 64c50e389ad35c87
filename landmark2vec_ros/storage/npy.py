"""An N × L `.npy` matrix of readings, with NaN for unheard."""

from __future__ import annotations

import numpy as np

from ..errors import InputError
from ..survey import Survey
from .values import Values, matrix_survey

MAGIC = b"\x93NUMPY"
BLOCK_CELLS = 2_000_000


def read_npy(values: Values) -> Survey:
    """The matrix in the file of `values`. A landmark's id is its column's number, and a scan's name its row's."""
    remedy = "save a matrix of numbers, a row per scan and a column per landmark, with numpy.save"
    try:
        matrix = np.load(values.path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise InputError(f"{values.path} is cut short or holds objects; {remedy}") from error
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiu" or not matrix.size:
        raise InputError(f"{values.path} holds {matrix.dtype} of shape {matrix.shape}; {remedy}")
    step = max(1, BLOCK_CELLS // matrix.shape[1])
    blocks = (np.asarray(matrix[first : first + step], dtype=float) for first in range(0, len(matrix), step))
    return matrix_survey(values, [str(column) for column in range(matrix.shape[1])], blocks)
