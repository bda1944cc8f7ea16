"""A pretrained model's files: where they come from, what they say, and the features computed with them."""
