"""Op declarations, a file per family. Kernels see blocks, never Tensors."""
