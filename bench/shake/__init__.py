"""The parts of shake_days.py."""
