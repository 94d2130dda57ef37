"""Renderers: diagnostics, plans and logs as text for people and as data for programs."""
