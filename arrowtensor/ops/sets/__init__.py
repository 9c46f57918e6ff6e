"""Ops that tell equal rows apart from others: distinct values, membership and groups."""
