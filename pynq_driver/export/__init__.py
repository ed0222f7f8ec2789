"""`pynq-ecc export`: all that is needed to use a core without Python."""
