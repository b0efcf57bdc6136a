"""Forecasting daily prices."""
