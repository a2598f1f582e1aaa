"""What is said about a run: its metrics, tables, figures, summary and rank among others."""
