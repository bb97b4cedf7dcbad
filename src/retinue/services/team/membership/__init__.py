"""Adding, launching, changing and removing the members of the team."""
