"""Processes and clocks: the side of the harness that drives `speedgate.child`."""
