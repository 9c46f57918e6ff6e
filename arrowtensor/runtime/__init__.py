"""Runs passes, block by block, on threads or on a cluster."""
