"""The projection of leaf values onto the order that monotone constraints impose."""
