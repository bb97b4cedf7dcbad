"""Agent Skills: folders with a SKILL.md, for providers and for native agents."""
