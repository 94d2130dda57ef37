"""A manifest as web pages: `contents` works out what they say, `pages` renders them, and `folder` writes them."""
