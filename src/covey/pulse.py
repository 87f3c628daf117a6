"""Signs of life, by which a supervisor tells a slow process from a hung one."""


class Pulse:
    """Whatever may take long, in a loop, calls `beat` on each pass."""

    def __init__(self) -> None:
        self.beats = 0
        self.is_starting = True

    def beat(self, starting: bool = False) -> None:
        """Until the first beat that is not `starting`, there may be kernels to compile."""
        self.beats += 1
        self.is_starting &= starting


pulse = Pulse()
"""This process's own."""
