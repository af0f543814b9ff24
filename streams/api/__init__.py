"""What the author of a system uses: kinds, views of their objects, and declarations of metrics."""
