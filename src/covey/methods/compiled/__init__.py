"""Methods' `learn` for dense networks, put together from kernels.

Each method's own file is the reference, and a test holds the two to the same weights and metrics.
"""
