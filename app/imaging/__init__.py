"""Bytes to pixels to ink to a framed digit."""
