"""A service that reads handwritten digits."""
