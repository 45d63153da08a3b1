"""Grants, charges and what was spent."""
