"""Atari games: a fast path for training, and the stock Gymnasium game under the same rules."""
