"""TLS: the site's private CA, what listeners present, and how a joining host comes to trust it."""
