"""A browser as a device: a page that holds the primitives, and the server that it joins."""
