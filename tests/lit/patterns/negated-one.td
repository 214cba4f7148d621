def NegatedOne : Pat<(TF_NegOp (TF_ConstOp ConstantAttr<RankedF32ElementsAttr<[]>, "1.0f">)),
                     (TF_ConstOp ConstantAttr<RankedF32ElementsAttr<[]>, "-1.0f">)>;
