"""Fault injection, on real processes. A trial raises if covey breaks a promise."""
