"""The Forge app that connects Confluence Cloud to the bot, and verification of its tokens."""
