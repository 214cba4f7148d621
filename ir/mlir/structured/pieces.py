"""`integer_array` is in `ir.builtin.attributes`."""

from ir.builtin.attributes import integer_array

__all__ = ["integer_array"]
