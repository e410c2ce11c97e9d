"""From framed images to answers: the one classifier behind every door."""
