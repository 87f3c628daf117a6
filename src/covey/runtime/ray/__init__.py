"""Running worker processes on a Ray cluster. Only `gateway` and its process import Ray."""
