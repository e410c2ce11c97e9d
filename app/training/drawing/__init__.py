"""Images that our code draws: hands that MNIST lacks, and marks that are no digit."""
