"""The service: it owns one device, and gives the clients of its sockets turns on it."""
