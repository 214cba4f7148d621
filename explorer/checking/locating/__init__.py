"""Names the op at which two versions of a program diverge, on an input that a check has found."""

from explorer.checking.locating.divergence import Divergence
from explorer.checking.locating.locator import first_divergence

__all__ = ["Divergence", "first_divergence"]
