"""This package says how an op's lowering is declared, and what the lowering is given when it is called."""
