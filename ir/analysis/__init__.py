"""Questions about a module that need no run: calls, symbols, subgraphs, order and equivalence."""
