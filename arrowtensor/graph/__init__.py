"""What a plan is made of: ops, their kinds, sources and nodes."""
