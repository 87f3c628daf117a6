"""a3c-repeat and a3c-sequence."""
