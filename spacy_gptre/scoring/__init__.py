"""Scores for entities and relations."""
