"""The five published designs' own programs.

Each module has the `multiply` that its core's `scalar_method` names, and may have a `combine`.
"""
