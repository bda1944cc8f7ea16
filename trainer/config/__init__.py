"""Typed, frozen settings with their checks, and the errors that every layer raises."""
