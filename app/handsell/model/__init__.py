"""The trained model and its folder."""
