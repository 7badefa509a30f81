"""The routes, one module for each heading of the API's documentation."""
