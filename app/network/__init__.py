"""The mathematics: pure NumPy, knowing nothing of files, settings or HTTP."""
