def StatedShape : Pat<(Shape_ShapeOfOp (StableHLO_DynamicReshapeOp $_, $sizes)), (replaceWithValue $sizes)>;
