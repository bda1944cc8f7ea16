"""One encoder for each kind of input: its fitted preprocessing and its first layers. config/encoders.py lists them."""
