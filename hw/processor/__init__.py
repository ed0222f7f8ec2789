"""The sequencer, memories and job engine that every core shares."""
