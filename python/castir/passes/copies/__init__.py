"""Removes the copies that give arrays NumPy's meaning, wherever no store could tell."""
