"""The workflows train-docred, train-cdr and train-gda."""
