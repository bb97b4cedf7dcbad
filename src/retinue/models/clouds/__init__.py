"""Models on Azure, Amazon Bedrock and Google's Vertex AI."""
