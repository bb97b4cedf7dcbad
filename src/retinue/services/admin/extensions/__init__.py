"""Extensions: folders that bring commands, skills, tools, hooks and providers."""
