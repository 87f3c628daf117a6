"""Environments and helpers that the tests share."""
