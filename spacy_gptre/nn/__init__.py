"""The networks, in plain torch. Nothing here knows of spaCy."""
