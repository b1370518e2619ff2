"""Make, train and look into language models."""
