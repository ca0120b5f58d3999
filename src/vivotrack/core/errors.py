"""The error and the warning that users are meant to see."""


class InputError(ValueError):
    """Something the user can put right. The message is one line that names the cause and the fix."""


class InputWarning(UserWarning):
    """The input was usable, but was read in a way that the user should know of."""
