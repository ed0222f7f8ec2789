"""One device for many processes: the clients' side here, and the service itself in `server`."""
