"""The extension module: the C++ dialect, and access to what MLIR's bindings lack."""
