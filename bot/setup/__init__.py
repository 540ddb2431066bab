"""Installation and maintenance: `init`, `doctor`, `backup` and `restore`."""
