"""What a module needs in order to run inside Python: managed memory, faults and exact lowerings."""
