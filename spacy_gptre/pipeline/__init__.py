"""The spaCy components and their Thinc models."""
