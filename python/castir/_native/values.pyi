from mlir import ir

def is_visible(
    value: ir.Value[ir.Type], block: ir.Block, before: ir.Operation | None, presume_live: bool
) -> bool: ...
