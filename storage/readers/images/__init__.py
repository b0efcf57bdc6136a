"""Sets of images: finding the files and their labels, and decoding them."""
