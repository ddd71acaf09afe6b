"""The errors that a user can mend."""


class InputError(ValueError):
    """An unusable file, option or setting. The message is one line that names the cause and the way out."""
