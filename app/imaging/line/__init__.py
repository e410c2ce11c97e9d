"""A line of handwriting, cut into every likely digit for a classifier to choose among."""
