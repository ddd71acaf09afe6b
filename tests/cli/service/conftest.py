from support.service import serve  # noqa: F401
