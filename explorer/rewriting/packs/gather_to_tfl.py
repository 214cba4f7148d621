"""Turn mhlo.gather and stablehlo.gather into tfl.gather_nd."""

from explorer.rewriting.utils.gathers import gather_as_tfl

__all__ = ["gather_as_tfl"]
