"""Models that compare rows only within their groups. Each derives from its ordinary form."""
