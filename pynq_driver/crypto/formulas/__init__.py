"""The curve formulas that schemes share, as plain Python over traced field elements."""
