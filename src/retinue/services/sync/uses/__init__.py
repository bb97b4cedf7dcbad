"""Finding the hand-written lines that use a part of an API, by following values from the generated code."""
