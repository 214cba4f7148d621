"""Writes OpenCL C: the expressions of a fusion group, and the loops around them. It needs no device."""
