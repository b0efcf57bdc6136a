"""Opt-in paths for a GPU: Triton kernels where a cell is narrow, and CUDA graphs elsewhere."""
