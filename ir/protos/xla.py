"""This schema has the messages of XLA that ops keep in their attributes."""

from ir.protos.schema import Schema

XLA = Schema(
    {
        "OpSharding": "1:type:int32 3:tile_assignment_dimensions:int64* 4:tile_assignment_devices:int64* "
        "5:tuple_shardings:OpSharding* 6:replicate_on_last_tile_dim:bool 8:last_tile_dims:int32* "
        "9:iota_reshape_dims:int64* 10:iota_transpose_perm:int32*",
        "GatherDimensionNumbers": "1:offset_dims:int64* 2:collapsed_slice_dims:int64* 3:start_index_map:int64* "
        "4:index_vector_dim:int64 5:operand_batching_dims:int64* 6:start_indices_batching_dims:int64*",
        "ScatterDimensionNumbers": "1:update_window_dims:int64* 2:inserted_window_dims:int64* "
        "3:scatter_dims_to_operand_dims:int64* 4:index_vector_dim:int64 5:input_batching_dims:int64* "
        "6:scatter_indices_batching_dims:int64*",
        # XLA calls the last two `*_batch_dimensions`. They have StableHLO's names here, as the op is lowered like that.
        "DotDimensionNumbers": "1:lhs_contracting_dimensions:int64* 2:rhs_contracting_dimensions:int64* "
        "3:lhs_batching_dimensions:int64* 4:rhs_batching_dimensions:int64*",
        "ConvolutionDimensionNumbers": "3:kernel_input_feature_dimension:int64 4:kernel_output_feature_dimension:int64 "
        "6:kernel_spatial_dimensions:int64* 7:input_batch_dimension:int64 8:input_feature_dimension:int64 "
        "9:output_batch_dimension:int64 10:output_feature_dimension:int64 11:input_spatial_dimensions:int64* "
        "12:output_spatial_dimensions:int64*",
        # An HloSnapshot holds an HloProto in its first field, and an HloProto holds an HloModuleProto in its own.
        "HloWrapper": "1:content:bytes",
    }
)
