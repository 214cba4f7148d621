"""Writing OpenCL C: the expressions of a fused group of nodes, and the loops around them. No device is needed."""
