"""The cases of the stablehlo, mhlo, chlo and sdy dialects, which XLA runs."""
