"""From ops to a graph of primitives, with the folding and type inference that follow from it."""
