"""From the text of a file to plain data: Jinja, then YAML."""
