"""The parts that several methods compose."""
