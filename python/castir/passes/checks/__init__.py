"""Inserts run-time checks into upstream IR, then proves them away or hoists them out of loops."""
