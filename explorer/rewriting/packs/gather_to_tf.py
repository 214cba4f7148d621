"""Turn mhlo.gather and stablehlo.gather into tf.GatherNd."""

from explorer.rewriting.packs.parts.gathers import gather_as_tf

__all__ = ["gather_as_tf"]
