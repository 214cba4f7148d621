"""A small case for every op that runs, and the generator that asks the real frameworks for the results."""
