"""The page at `/`, and the JSON API under /api/v1 that is all it uses."""
