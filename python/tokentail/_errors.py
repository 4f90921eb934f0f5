"""What `run` and `load` raise."""


class TokentailError(Exception):
    """The command gave no result. The message names the cause and the next step."""
