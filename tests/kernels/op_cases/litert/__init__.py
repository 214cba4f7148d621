"""The cases of the tfl dialect, which the reference kernels of LiteRT run."""
