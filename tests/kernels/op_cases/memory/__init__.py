"""Holds the cases of the memref, affine and bufferization dialects, and of the parallel loops of scf."""
