"""Labelled images from files, and MNIST itself."""
