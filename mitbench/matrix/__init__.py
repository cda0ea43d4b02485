"""YAML to a validated Matrix, and a Matrix to an ordered Plan."""
