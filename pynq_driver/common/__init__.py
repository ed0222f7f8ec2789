"""Small parts that every layer may use: checks on arguments, tables, and text as users save it."""
