"""The workflows pretrain-german and train-german."""
