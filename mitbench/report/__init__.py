"""Renders an Analysis. Computes nothing."""
