"""Where experience comes from. Nothing here knows of networks."""
