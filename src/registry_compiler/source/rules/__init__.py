"""The rules that `check` applies beyond shape. Each keeps its id, reason, logic and wording together."""
