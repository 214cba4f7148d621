include "mlir/IR/PatternBase.td"
include "PixOps.td"

def InvertOnce : Pat<(Pix_BlendOp (Pix_InvertOp $a), (Pix_InvertOp $b), $opacity),
                     (Pix_InvertOp (Pix_BlendOp $a, $b, $opacity))>;

def Equal : Constraint<CPred<"$0 == $1">>;
def BrightenOnce : Pat<(Pix_BlendOp (Pix_BrightenOp $a, $gain), (Pix_BrightenOp $b, $other), $opacity),
                       (Pix_BrightenOp (Pix_BlendOp $a, $b, $opacity), $gain),
                       [(Equal $gain, $other)]>;
