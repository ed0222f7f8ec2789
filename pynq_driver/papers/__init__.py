"""The five published designs: each one's own programs, and its tables beside ours."""
