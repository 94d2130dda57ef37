"""An operation's schemas in the form that each model API accepts, and the way back from a call made in that form.

A projection only guides the model. Calls are always judged by the operation's own schema.
"""
