"""Build and score the encoder that `gpt_fewshot` ships with."""
