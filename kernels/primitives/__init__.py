"""The few operations that every op lowers to, and the graphs that they form."""
