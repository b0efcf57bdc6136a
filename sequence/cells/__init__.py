"""Recurrent cells with attention gates, and the layers that stack them."""
