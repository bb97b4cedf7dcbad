"""The code that performs runs, one package for each provider."""
