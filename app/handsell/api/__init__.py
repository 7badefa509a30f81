"""The HTTP door: it parses a request, calls the service and formats the reply."""
