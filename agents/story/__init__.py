"""Reviews user stories against INVEST and suggests a rewrite."""
