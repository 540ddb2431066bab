"""Finds the requirements that no story covers, and drafts stories for them."""
