"""Turn mhlo.gather and stablehlo.gather into tf.GatherNd."""

from explorer.rewriting.utils.gathers import gather_as_tf

__all__ = ["gather_as_tf"]
