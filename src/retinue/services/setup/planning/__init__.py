"""Planning the edit to one settings file or one copy, without writing anything."""
