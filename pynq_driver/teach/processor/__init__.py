"""Pictures, widgets and exercises about the inside of the processor."""

__all__: list[str] = []
