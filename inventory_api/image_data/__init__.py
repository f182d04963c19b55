"""Where an image's bytes are: in a file in the state folder, or in the database if it has a `data_id`."""
