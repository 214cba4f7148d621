def CancelDivision : Pat<(TF_MulOp (TF_DivOp $a, $c), $c), (replaceWithValue $a)>;
def CancelNegation : Pat<(TF_NegOp (TF_NegOp $a)), (replaceWithValue $a)>;
