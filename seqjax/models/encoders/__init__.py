"""Encoders of whole texts, and the one model that classifies or tags with any of them."""
