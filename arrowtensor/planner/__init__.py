"""Turns a graph of nodes into passes over the data."""
