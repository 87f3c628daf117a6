"""How parts are run and their results kept."""
