"""`retinue ask` on a long scripted job, beside openai-agents and LangGraph."""
