"""FeUdal networks."""
