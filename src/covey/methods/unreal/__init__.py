"""UNREAL."""
