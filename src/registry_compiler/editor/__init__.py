"""The catalog over the working tree, with a form that creates, edits and removes a binding."""
