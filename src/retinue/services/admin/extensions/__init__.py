"""Extensions: folders that provide commands, skills, tools, hooks and providers."""
