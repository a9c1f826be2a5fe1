"""Makes upstream IR fast on a CPU: fusion, loop nests, matrix products and elementary functions."""
