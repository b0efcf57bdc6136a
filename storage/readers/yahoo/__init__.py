"""Daily prices from Yahoo Finance, as `yahoo:AAPL,MSFT`. Start at `update`."""
