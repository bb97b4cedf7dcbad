"""Converting a document of any version and any number of files into one OpenAPI 3 file."""
