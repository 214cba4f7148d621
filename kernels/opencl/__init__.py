"""Implements the OpenCL back end.

The app's side is `remote`, which stands for a loaded graph, and `client`, which talks to the worker process. In that
process, `worker` drives the devices, with launches that `scheduling` plans and kernels that `codegen` writes. Both
processes use `shared_memory`.
"""
