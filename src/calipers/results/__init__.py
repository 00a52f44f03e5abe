"""Results, their wording, their tables, and the formats in which they are stored."""
