"""How good a map is, judged without the truth."""
