"""Forecasts of log returns as quantiles: windows, LSTA-GAN, baselines and scores."""
