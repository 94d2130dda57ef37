"""Edits to the working tree that a pull request then proposes: `promote` and `rollback`. Nothing here writes a file."""
