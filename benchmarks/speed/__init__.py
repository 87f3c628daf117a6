"""Seconds to a score and steps a second, beside other libraries."""
