"""Analyses recordings, one or a whole study, for `affectd analyze` and `affectd.analyze`."""
