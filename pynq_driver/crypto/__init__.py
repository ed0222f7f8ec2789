"""The main job: curves, their formulas, the schemes built on them, and keys with their files."""
