"""The generated code in a sync: regenerating it, its baseline, and the files that must not change."""
