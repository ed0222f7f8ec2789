"""The client of the service, which shares one device among many processes."""
