"""What runs a network: NumPy on the CPU, PyTorch on an MLU or a GPU, or the course's pycnnl."""
