"""This package lowers ops to a graph of primitives. Constant folding and type inference follow from that."""
