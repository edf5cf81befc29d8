"""The web pages: the dashboard and the API's own manual."""
