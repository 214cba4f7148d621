"""These exceptions are the ways in which evaluating part of a pattern can give no result."""


class Unmet(Exception):
    """The C++ would assert or follow a null here, as on the rank of an unranked type, or a constant has no values.

    A constraint that comes to this does not hold, whether or not it is negated.
    """


class PatternError(Exception):
    """A pattern cannot be evaluated. Its rule reports the message at the pattern's definition."""


class StandInError(PatternError):
    """One of our stand-ins for C++ crashed, so nothing is known of what the C++ would do."""

    def __init__(self, helper: str, error: Exception) -> None:
        super().__init__(
            f"this is a fault in IR Explorer, not in your files: its stand-in for {helper} raised {error!r}"
        )


class UnboundPlaceholder(Exception):
    """The C++ names an argument that the pattern does not give it."""
