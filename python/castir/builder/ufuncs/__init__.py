"""How each of NumPy's ufuncs is built: the table, and the recipes of more than one op."""
