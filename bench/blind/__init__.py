"""A blind test of `why`: faults planted on real servers, written without sight of how it decides."""
