"""The five papers' tables beside ours. Each paper's module has `tables(effort)`."""
