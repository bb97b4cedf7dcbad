"""The callback socket, by which programs inside a run call tools and ask for child runs."""
