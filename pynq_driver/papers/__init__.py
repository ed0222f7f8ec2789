"""The five published designs: each one's own programs, and its tables beside ours."""

PAPERS = {
    "ananyi": "nist",
    "hu": "sm2",
    "daly": "divider",
    "ahmadi": "lowpower",
    "nguyen": "binary",
}
"""The core of each. A paper's module has `tables`, and the `multiply` that its core names."""
