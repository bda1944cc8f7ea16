"""Time series for a forecast: their clock, their place on it, their season and their backtests."""
