"""Networks as compiled loops. The PyTorch modules stay the reference, and tests hold them equal.

Between environment steps PyTorch's long call paths fall out of the CPU's caches, so acting in a
few environments costs several times its arithmetic. docs/performance.md has the timings.
"""
