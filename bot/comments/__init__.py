"""Writes, retracts and restores the bot's comments, and checks what they may disclose."""
