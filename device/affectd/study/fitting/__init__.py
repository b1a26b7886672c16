"""Fits a state table to a school's own labels, for `affectd fit`."""
