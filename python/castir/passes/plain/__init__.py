"""What all of castir's passes use to read and emit upstream ops, as MLIR defines them.

The typed builder follows NumPy and costs an import; bounds checks and loop nests need neither.
Here values are plain `ir.Value`s, and integers are signless. A size may be a Python int and a
condition a Python bool: what is known folds, and emits nothing.
"""
