"""How an op's lowering is declared, and what it is given when it is called."""
