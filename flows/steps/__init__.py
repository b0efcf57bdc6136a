"""One plain function for each command. A step never asks what kind of data it has: it calls the problem."""
