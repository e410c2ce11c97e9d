"""The doors onto the classifier, one module for each group of routes."""
