"""The process that does one attempt and exits. It never touches the database."""
