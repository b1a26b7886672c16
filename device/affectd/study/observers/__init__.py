"""Reads observers' files as ELAN, BORIS, a phone or a spreadsheet writes them."""
