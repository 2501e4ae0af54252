"""The four stages one by one, and the sparse products."""

from typing import Any

import numpy as np

from . import _native
from ._arrays import Array, Floats, array, is_from, names_of
from ._choices import Choices, Device, Precision
from ._errors import DataError, warn


class Projection:
    """C = BXᵀ, kept where it was computed."""

    def __init__(self, native: _native.Projection, order: int) -> None:
        self._native, self._order = native, order

    def apply(self, y: Any) -> Floats:
        """D = Cy: the coefficients for this response. They are not refined, so see `Inverse.digits`."""
        return np.frombuffer(self._native.apply(array(y, "y")))

    def to_numpy(self) -> Floats:
        """A row for each coefficient, with an entry for each row of X."""
        return np.frombuffer(self._native.entries()).reshape(self._order, -1)


class Inverse:
    """B = (XᵀX)⁻¹, with zeros for collinear columns. `digits` bounds the correct digits of all that follows from it."""

    def __init__(self, native: _native.Inverse, order: int, names: list[str] | None, digits: float) -> None:
        self._native, self._order, self._names, self.digits = native, order, names, digits

    def _rows(self, X: Any) -> Array:
        if self._names and names_of(X) not in (None, self._names):
            raise DataError(f"X has the columns {names_of(X)}, but B was made from {self._names}")
        return array(X, "X")

    def project(self, X: Any) -> Projection:
        """C = BXᵀ, for the X that B was made from."""
        return Projection(self._native.project(self._rows(X)), self._order)

    def leverage(self, X: Any) -> Floats:
        """xᵀBx for each row, without storing C."""
        return np.frombuffer(self._native.leverage(self._rows(X)))

    def to_numpy(self) -> Floats:
        return np.frombuffer(self._native.entries()).reshape(self._order, -1)


class Gram:
    """A = XᵀX. It holds the sums about a shift, so `invert` keeps digits that inverting `to_numpy()` would lose."""

    def __init__(self, native: _native.Gram, order: int, names: list[str] | None) -> None:
        self._native, self._order, self._names = native, order, names

    def invert(self) -> Inverse:
        native, digits, warnings = self._native.invert()
        warn(warnings)
        return Inverse(native, self._order, self._names, digits)

    def to_numpy(self) -> Floats:
        return np.frombuffer(self._native.entries()).reshape(self._order, -1)


def gram(X: Any, *, intercept: bool = True, precision: Precision = "auto", device: Device = None) -> Gram:
    """The first stage, with a column of ones in front for an intercept."""
    x, choices = array(X, "X"), Choices(intercept, precision, names=names_of(X), device=device)
    return Gram(_native.Gram(choices, x), x.shape[1] + intercept, choices.names)


def multiply(A: Any, B: Any, *, device: Device = None) -> Any:
    """A·B, where at least one is a SciPy sparse matrix. The product is CSR if both are, and otherwise a NumPy array."""
    a, b = array(A, "A"), array(B, "B")
    product, shape = _native.multiply(Choices(device=device), a, b), (a.shape[0], b.shape[1])
    values = np.frombuffer(product["values"], np.float32 if product["is_f32"] else np.float64)
    if product["pattern"] is None:
        dense = values.reshape(shape, order="C" if product["by_rows"] else "F")
        return dense[:, 0] if np.ndim(B) == 1 else dense
    import scipy.sparse

    pointers, indices = (np.frombuffer(part, np.intp) for part in product["pattern"])
    kind = scipy.sparse.csr_matrix if is_from("scipy.sparse", A, "spmatrix") else scipy.sparse.csr_array
    return kind((values, indices, pointers), shape=shape)
