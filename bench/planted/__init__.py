"""The parts of faults.py: real servers, faults to plant on them, the cases, and their score."""
