"""Make, score and export the English starter."""
