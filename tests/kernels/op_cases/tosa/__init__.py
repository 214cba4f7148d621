"""The cases of the tosa dialect, which the reference model of TOSA runs."""
