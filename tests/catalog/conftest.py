from support.browsers import browser, page  # noqa: F401 (fixtures)
