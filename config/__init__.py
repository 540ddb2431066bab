"""Settings, and the word lists and prompts that a team may override."""
